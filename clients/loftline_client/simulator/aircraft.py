"""A flying aircraft: commands go in, and raw sensor readings come out."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline_client.simulator.airframes import (
    METRES_A_FOOT,
    NEWTONS_A_POUND,
    SURFACES,
    Airframe,
    reference_lengths,
)
from loftline_client.simulator.sensors import AIR_DATA, CLEAN, POSITIONS, PRESSURE, RATES, Channels, Sensors

ACTUATOR_LAG = 0.05  # s
ACTUATOR_RATES = np.radians([80.0, 60.0, 120.0])  # the most that aileron, elevator and rudder move in a second

CRUISE_THROTTLE = 0.4  # of full travel, at the wanted speed
THROTTLE_GAIN = 0.02  # of full travel, for each m/s of missing speed
LIGHT_TURBULENCE = 3  # on JSBSim's scale of severity
MILSPEC_DRYDEN = 3  # JSBSim's number for the turbulence model of MIL-F-8785C


class Reading(NamedTuple):
    """What `link.step` and `model.learn` take."""

    x: Floats  # the inputs of the airframe's spec
    gyros: Floats  # p, q and r
    t: float


class Aircraft:
    """`noise` scales every sensor's noise. `turbulence` is a severity from 0 (none) to 7; 3 is light, 4 moderate."""

    def __init__(
        self, airframe: Airframe, seed: int = 0, noise: float = 1.0, turbulence: int = 0, sensors: Sensors = CLEAN
    ) -> None:
        self.airframe, self.turbulence, self.sensors = airframe, turbulence, sensors
        self.gains = np.ones(3)  # set these to break a surface: it acts as if deflected by gain · position
        self.positions = np.zeros(3)
        self.simulation = simulation = airframe.load()
        simulation["propulsion/set-running"] = -1
        simulation["atmosphere/randomseed"] = simulation["simulation/randomseed"] = seed + 1
        simulation["atmosphere/turb-type"] = MILSPEC_DRYDEN if turbulence else 0
        simulation["atmosphere/turbulence/milspec/severity"] = turbulence
        self._engines = range(simulation.get_propulsion().get_num_engines())
        self._travel = np.array([entry.high for entry in airframe.spec.inputs[SURFACES]])
        self._lengths = np.array(reference_lengths(simulation))
        spec, body = airframe.spec, airframe.spec.rigid_body
        assert body is not None
        self._thrust_moments = [f"moments/{name[-1]}-prop-lbsft" for name in body.thrust_moments]
        highest_pressure = spec.inputs[spec.input_names.index(body.dynamic_pressure)].high
        self._channels = Channels(sensors, airframe.step, seed, noise, highest_pressure)
        self._steps = 0
        self.step(self.positions)

    @property
    def rates(self) -> Floats:
        """The true p, q and r."""
        return np.array([self.simulation[f"velocities/{axis}-rad_sec"] for axis in "pqr"])

    @property
    def state(self) -> Floats:
        """The true FLIGHT_STATE."""
        return self._flight_state(self._true)

    @property
    def bias(self) -> Floats:
        """What the sensors' biases add to FLIGHT_STATE."""
        return self._flight_state(self._channels.bias)

    @property
    def crashed(self) -> bool:
        return bool(self.simulation["position/h-agl-ft"] < self._lengths[0])  # a wingtip may touch the ground

    def step(self, command: Floats, speed: float | None = None) -> None:
        """Fly for one step with these commands to aileron, elevator and rudder, throttling towards `speed`."""
        simulation, step = self.simulation, self.airframe.step
        speed = self.airframe.speed if speed is None else speed
        move = -np.expm1(-step / ACTUATOR_LAG) * (command.clip(-self._travel, self._travel) - self.positions)
        self.positions = self.positions + move.clip(-step * ACTUATOR_RATES, step * ACTUATOR_RATES)
        for name, deflection in zip(self.airframe.surfaces, self.gains * self.positions, strict=True):
            simulation[name] = deflection
        throttle = CRUISE_THROTTLE + THROTTLE_GAIN * (speed - METRES_A_FOOT * simulation["velocities/vt-fps"])
        for engine in self._engines:
            simulation[f"fcs/throttle-cmd-norm[{engine}]"] = self.airframe.full_throttle * min(max(throttle, 0), 1)
        simulation.run()
        self._steps += 1
        air = (simulation["aero/alpha-rad"], simulation["aero/beta-rad"], simulation["velocities/mach"])
        pressure = simulation["aero/qbar-psf"] * NEWTONS_A_POUND / METRES_A_FOOT**2
        self._true = np.array([*self.rates, *air, *self.positions, pressure])
        self._channels.record(self._true)

    def read(self) -> Reading:
        raw = self._channels.read()
        moments = [self.simulation[name] * NEWTONS_A_POUND * METRES_A_FOOT for name in self._thrust_moments]
        x = np.concatenate([self._flight_state(raw), raw[PRESSURE:], moments])
        return Reading(x, raw[RATES], self._steps * self.airframe.step)

    def _flight_state(self, raw: Floats) -> Floats:
        scaled_rates = raw[RATES] * self._lengths / (2 * self.simulation["velocities/vt-fps"])
        return np.concatenate([raw[AIR_DATA], scaled_rates, raw[POSITIONS]])
