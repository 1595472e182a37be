"""A flying aircraft: commands go in, and raw sensor readings come out."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline_client.simulator.airframes import (
    METRES_A_FOOT,
    NEWTONS_A_POUND,
    SPEED,
    STEP,
    SURFACES,
    Airframe,
    reference_lengths,
)

ACTUATOR_LAG = 0.05  # s
ACTUATOR_RATES = np.radians([80.0, 60.0, 120.0])  # the most that aileron, elevator and rudder move in a second

# Standard deviations of one reading.
GYRO_NOISE = np.radians(0.1)  # rad/s
VANE_NOISE = np.radians(0.1)
SURFACE_NOISE = np.radians(0.02)
MACH_NOISE = 0.001
PRESSURE_NOISE = 20.0  # Pa

CRUISE_THROTTLE = 0.4  # of full travel, at the wanted speed
THROTTLE_GAIN = 0.02  # of full travel, for each m/s of missing speed
MILSPEC_DRYDEN = 3  # JSBSim's number for the turbulence model of MIL-F-8785C


class Reading(NamedTuple):
    """What `link.step` and `model.learn` take."""

    x: Floats  # the inputs of the airframe's spec
    gyros: Floats  # p, q and r
    t: float


class Aircraft:
    """`noise` scales every sensor's noise. `turbulence` is a severity from 0 (none) to 7; 3 is light, 4 moderate."""

    def __init__(self, airframe: Airframe, seed: int = 0, noise: float = 1.0, turbulence: int = 0) -> None:
        self.airframe = airframe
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
        self._random = np.random.default_rng(seed)
        self._noise = noise * np.array(
            [*[GYRO_NOISE] * 3, VANE_NOISE, VANE_NOISE, MACH_NOISE, *[SURFACE_NOISE] * 3, PRESSURE_NOISE]
        )
        self._steps = 0
        self.step(self.positions)

    @property
    def rates(self) -> Floats:
        """The true p, q and r."""
        return np.array([self.simulation[f"velocities/{axis}-rad_sec"] for axis in "pqr"])

    @property
    def crashed(self) -> bool:
        return bool(self.simulation["position/h-agl-ft"] < self._lengths[0])  # a wingtip may touch the ground

    def step(self, command: Floats, speed: float = SPEED) -> None:
        """Fly for one STEP with these commands to aileron, elevator and rudder, throttling towards `speed`."""
        simulation = self.simulation
        move = -np.expm1(-STEP / ACTUATOR_LAG) * (command.clip(-self._travel, self._travel) - self.positions)
        self.positions = self.positions + move.clip(-STEP * ACTUATOR_RATES, STEP * ACTUATOR_RATES)
        for name, deflection in zip(self.airframe.surfaces, self.gains * self.positions, strict=True):
            simulation[name] = deflection
        throttle = CRUISE_THROTTLE + THROTTLE_GAIN * (speed - METRES_A_FOOT * simulation["velocities/vt-fps"])
        for engine in self._engines:  # above 1, the afterburner is lit
            simulation[f"fcs/throttle-cmd-norm[{engine}]"] = 2 * min(max(throttle, 0), 1)
        simulation.run()
        self._steps += 1

    def read(self) -> Reading:
        simulation = self.simulation
        air = (simulation["aero/alpha-rad"], simulation["aero/beta-rad"], simulation["velocities/mach"])
        pressure = simulation["aero/qbar-psf"] * NEWTONS_A_POUND / METRES_A_FOOT**2
        raw = np.array([*self.rates, *air, *self.positions, pressure])
        raw += self._noise * self._random.standard_normal(len(raw))
        gyros = raw[:3]
        scaled_rates = gyros * self._lengths / (2 * simulation["velocities/vt-fps"])
        thrust_moment = simulation["moments/m-prop-lbsft"] * NEWTONS_A_POUND * METRES_A_FOOT
        return Reading(np.concatenate([raw[3:6], scaled_rates, raw[6:], [thrust_moment]]), gyros, self._steps * STEP)
