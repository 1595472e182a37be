"""What stands between an aircraft's true state and its readings: delay, bias and noise."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from loftline.arrays import Floats
from loftline.errors import InputError

# The channels: p, q and r; alpha, beta and Mach; the three surfaces; and dynamic pressure.
RATES, AIR_DATA, POSITIONS = slice(0, 3), slice(3, 6), slice(6, 9)
MACH, PRESSURE = 5, 9

MACH_NOISE = 0.001  # the deviation of one reading
PRESSURE_NOISE = 0.0005  # of the range that the airframe's spec gives it


@dataclass(frozen=True)
class Sensor:
    """`noise` is the deviation of one reading, and `bias` that of each channel's constant offset, in deg or deg/s."""

    noise: float = 0.0
    bias: float = 0.0
    delay: float = 0.0  # s

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < math.inf:
                raise InputError(f"a sensor's {name} is {value}; it must be finite and not negative")


@dataclass(frozen=True)
class Sensors:
    gyros: Sensor = Sensor(noise=0.1)
    vanes: Sensor = Sensor(noise=0.1)  # of alpha and beta
    surfaces: Sensor = Sensor(noise=0.02)


CLEAN = Sensors()
REALISTIC = Sensors(Sensor(0.3, 0.2, 0.03), Sensor(0.3, 0.3, 0.06), Sensor(0.1, 0.1))


class Channels:
    """Reads every channel at once. `scale` multiplies every noise."""

    def __init__(self, sensors: Sensors, step: float, seed: int, scale: float, highest_pressure: float) -> None:
        each = [*[sensors.gyros] * 3, *[sensors.vanes] * 2, Sensor(), *[sensors.surfaces] * 3, Sensor()]
        noise = np.radians([sensor.noise for sensor in each])
        noise[[MACH, PRESSURE]] = MACH_NOISE, PRESSURE_NOISE * highest_pressure
        self._noise, self._random = scale * noise, np.random.default_rng(seed)
        self.bias: Floats = np.random.default_rng([seed, 1]).normal(0, np.radians([sensor.bias for sensor in each]))
        rows, self._parts = np.divmod([sensor.delay / step for sensor in each], 1)
        self._rows, self._columns = rows.astype(int), np.arange(len(each))
        self._depth = int(rows.max()) + 2
        self._past = deque[Floats](maxlen=self._depth)  # the newest first

    def record(self, true: Floats) -> None:
        """Once for each step."""
        self._past.extendleft([true] * (1 if self._past else self._depth))

    def read(self) -> Floats:
        past = np.array(self._past)
        newer, older = past[self._rows, self._columns], past[self._rows + 1, self._columns]
        noise = self._noise * self._random.standard_normal(len(newer))
        return np.asarray(newer + self._parts * (older - newer) + self.bias + noise)
