"""A healthy hexacopter at 500 Hz, in calm air and in gusts, with late and biased sensors that its rotors shake.

A controller that knows the true model flies, and each estimator rides along on the same readings.
"""

import math
from collections import deque
from dataclasses import replace
from itertools import product

import numpy as np
from msgspec.structs import replace as replace_fields
from threadpoolctl import threadpool_limits

import loftline
from benchmarks.hexacopter import BAND, PEAK, Told
from benchmarks.hexacopter_plant import EFFECTIVENESS, HOVER, MOTOR_LAG, Hexacopter
from benchmarks.honesty import CALL, NEVER, Ride, peer_error, print_scores, score
from benchmarks.options import is_quick
from benchmarks.random_flights import motion
from benchmarks.rotorcraft import NOISE, SPEED_NOISE, STEP, rotor_spec, wanted_motion
from loftline_client.controllers import Excitation, MultirotorIndi
from loftline_client.demo.baselines import LinearRls, RlsTuning

SECONDS, SCORED_FROM = 30, 10
DELAY = 0.006  # s, of the inertial sensors' own filter
BIAS = np.array([0.2, 0.02, 0.02, 0.02])  # this and the next are in the units of NOISE
VIBRATION, HIGHEST_SPIN = np.array([0.5, 0.02, 0.02, 0.01]), 1100.0  # of each rotor, and its speed in rad/s
GUSTS, GUST_BAND = np.array([0.5, 3.0, 3.0, 0.5]), 10.0  # m/s² and rad/s², below so many rad/s
WANDERING, WANDERING_BAND = np.array([2.0, 2.0, 1.0]), 1.5  # m/s that the pilot asks for, likewise
ENTRIES = np.nonzero(np.abs(EFFECTIVENESS) > 1e-9)
PEER_TUNINGS = [
    RlsTuning(cutoff_hz, forgetting, alarm=NEVER, skew=DELAY)
    for cutoff_hz, forgetting in product((5.0, 20.0), (0.9995, 1.0))
]


def flown(measured, gusty, seed, seconds=SECONDS):
    """Rows hold the rotors' squared speeds or their commands, and then the excitation."""
    vehicle, random, spec = Hexacopter(), np.random.default_rng(seed), rotor_spec(6, False, EFFECTIVENESS)
    controller, told, t = MultirotorIndi(spec), Told(vehicle, spec), np.arange(0, seconds, STEP)
    excitation = Excitation(spec, dict.fromkeys(spec.input_names, PEAK), BAND, floor=1, seed=seed)
    gusts = gusty * GUSTS * motion(random, (len(t), 4), GUST_BAND, 1 / STEP)
    velocities = WANDERING * motion(random, (len(t), 3), WANDERING_BAND, 1 / STEP)
    bias, phases, directions = random.normal(0, BIAS), np.zeros(6), random.uniform(0, math.tau, (4, 6))
    command, shake, late, rows = np.full(6, HOVER), np.zeros(6), deque(maxlen=round(DELAY / STEP) + 1), []
    for now, gust, velocity in zip(t, gusts, velocities, strict=True):
        late.append(np.append(vehicle.force, vehicle.rates))
        phases += STEP * HIGHEST_SPIN * vehicle.speeds
        sensors = late[0] + random.normal(bias, NOISE) + VIBRATION * np.sin(phases + directions).sum(axis=1)
        speeds = vehicle.speeds * random.normal(1, SPEED_NOISE, 6)
        rows.append((np.r_[speeds**2 if measured else command, shake], sensors))
        reply, wanted = told.step(command, sensors, now), wanted_motion(vehicle.attitude, vehicle.velocity - velocity)
        shake = excitation.step(reply, now, ())
        vehicle.step(command := (controller.command(wanted, sensors, reply, now) + shake).clip(0, 1), gust)
    true = np.tile(EFFECTIVENESS[ENTRIES], (np.count_nonzero(t[::CALL] >= SCORED_FROM), 1))
    return Ride(*map(np.array, zip(*rows, strict=True)), t, ENTRIES, true)


def spec_with(lag, instruments=False):
    """It holds no nominal effectiveness."""
    spec = rotor_spec(6, False)
    mapping = replace(spec, inputs=tuple(replace_fields(entry, lag=lag) for entry in spec.inputs)).to_mapping()
    for name in spec.input_names * instruments:
        mapping["inputs"].append({"name": f"shake_{name}", "range": [-PEAK, PEAK], "instrument": True})
    return loftline.read_spec(mapping)


def compare(measured, gusty, seed, seconds):
    """The peer is told the true lag and delay, and gets the best of its tunings on each flight."""
    ride, told = flown(measured, gusty, seed, seconds), spec_with(0.0 if measured else MOTOR_LAG)
    peer = min(peer_error(LinearRls(told, tuning), ride, 6) for tuning in PEER_TUNINGS)
    return peer, *(score(spec_with(0.0 if measured else "auto", instruments), ride) for instruments in (False, True))


def main():
    seeds, seconds = (range(40, 41), 12) if is_quick(__doc__, "one short flight of each") else (range(40, 45), SECONDS)
    with threadpool_limits(1):
        print_scores(
            (f"{inputs}, {air}", [compare(measured, gusty, seed, seconds) for seed in seeds])
            for measured, inputs in enumerate(("Commands", "Rotor speeds"))
            for gusty, air in enumerate(("calm", "gusts"))
        )


if __name__ == "__main__":
    main()
