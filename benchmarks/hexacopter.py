"""A hovering hexacopter loses a motor: its greatest tilt on the learnt model, and when it is told the truth at once."""

import math
from contextlib import nullcontext

import numpy as np
from msgspec.structs import replace

from benchmarks.closed_loop import fresh_model
from benchmarks.flight_options import parser_for, service_for
from benchmarks.hexacopter_plant import EFFECTIVENESS, HOVER, MOTOR_LAG, Hexacopter
from benchmarks.rotorcraft import NOISE, SPEED_NOISE, STEP, rotor_spec, tilt, wanted_motion
from benchmarks.timing import print_table
from loftline.conditioning import Actuators
from loftline_client.controllers import Excitation, MultirotorIndi
from loftline_client.demo.baselines import Answer

PRIOR_ERROR = 1.3
PEAK, BAND = 0.03, (1.0, 12.0)  # of the excitation


class Told:
    """The true effectiveness and, from its first instant, the motor that has stopped."""

    events = ()

    def __init__(self, vehicle, spec):
        self._vehicle, self._actuators = vehicle, Actuators(spec)
        self._actuators.use_lags(np.array([MOTOR_LAG * bool(entry.lag) for entry in spec.inputs]))

    def step(self, x, y, t):
        x, jacobian, stopped = self._actuators.advance(x, t).copy(), np.zeros((4, len(x))), self._vehicle.stopped
        jacobian[:, :6], x[list(stopped)] = EFFECTIVENESS, self._vehicle.speeds[list(stopped)] ** 2
        return Answer(x, jacobian @ x, jacobian, np.ones(jacobian.shape, bool), 0 * jacobian, stopped)

    def health(self):
        return None


def lose_a_motor(seed, measured, told, url=None, healthy=10.0, after=3.0):
    """The greatest tilt after the loss in degrees, and the events with their times counted from it."""
    vehicle, random = Hexacopter(), np.random.default_rng(seed)
    spec = rotor_spec(6, measured, PRIOR_ERROR * EFFECTIVENESS)
    controller = MultirotorIndi(spec)
    excitation = Excitation(spec, dict.fromkeys(spec.input_names[:6], PEAK), BAND, seed=seed)
    command, worst, loss = np.full(6, HOVER), 0.0, healthy + random.uniform(0, 1)
    with nullcontext(Told(vehicle, spec)) if told else fresh_model(url, spec) as source:
        for row, t in enumerate(np.arange(0, loss + after, STEP)):
            sensors = np.append(vehicle.force, vehicle.rates) + random.normal(0, NOISE)
            speeds = vehicle.speeds * random.normal(1, SPEED_NOISE, 6)
            reply = source.step(np.r_[speeds**2, command] if measured else command, sensors, t)
            if row % round(1 / STEP) == 0 and (health := source.health()):
                controller.use_timing(health)
            command = controller.command(wanted_motion(vehicle.attitude, vehicle.velocity), sensors, reply, t)
            command = (command + excitation.step(reply, t, source.events)).clip(0, 1)
            if t >= loss:
                vehicle.stopped, worst = (seed % 6,), max(worst, tilt(vehicle.attitude))
            vehicle.step(command)
        return worst, [replace(event, t=event.t - loss) for event in source.events]


def main():
    options = parser_for(__doc__).parse_args()
    seeds, motors = range(1 if options.quick else 5), rotor_spec(6, False, EFFECTIVENESS).input_names

    def row(measured, url):
        told = np.array([lose_a_motor(seed, measured, True)[0] for seed in seeds])
        ours, events = zip(*(lose_a_motor(seed, measured, False, url) for seed in seeds), strict=True)
        named = [
            min((1e3 * one.t for one in own if one.t >= 0 and one.control == motors[seed % 6]), default=math.inf)
            for seed, own in zip(seeds, events, strict=True)
        ]
        inputs = "Measured rotor speeds" if measured else "Commands only"
        tilts = np.median(told), np.median(ours), max(ours), np.median(ours / told)
        return inputs, *tilts, f"{np.median(named):.0f}, {max(named):.0f}"

    with service_for(options) as url:
        header = "Inputs", "Told the truth", "Loftline", "Loftline, worst", "Ratio", "Named after, ms (median, worst)"
        print_table("Greatest tilt, deg (median)", header, (row(measured, url) for measured in (False, True)))


if __name__ == "__main__":
    main()
