"""The loop that closes an aircraft, a model and a controller, and the record that it leaves."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from loftline.arrays import Floats
from loftline_client.controllers import Indi, Reply
from loftline_client.simulator import STEP, Aircraft, Plan, WindTunnel, wanted_rates

# A flight faster than real time waits when more samples than this are unlearnt, so the model is at most 20 ms old.
MOST_UNLEARNT = 1


class Source(Protocol):
    """A link, or a baseline."""

    def step(self, x: Floats, y: Floats, t: float, /) -> Reply: ...


class Fault(NamedTuple):
    t: float
    gains: tuple[float, float, float]  # of aileron, elevator and rudder


@dataclass
class Record:
    """One row for each step flown. A crash ends it early."""

    aircraft: Aircraft
    t: Floats
    x: Floats  # as the sensors read it
    gyros: Floats
    gains: Floats
    rates: Floats  # true
    wanted: Floats  # by the pilot
    ideal: Floats  # the first-order response to `wanted` that the controller is designed to give
    effectiveness: Floats  # (rows, 3, 3), as the controller used it

    def tracking_error(self, target: Floats, start: float, end: float = math.inf) -> Floats:
        """RMS of p, q and r about `wanted` or `ideal`, in deg/s."""
        misses = (self.rates - target)[(start <= self.t) & (self.t < end)]
        return np.asarray(np.degrees(np.sqrt(np.mean(misses**2, axis=0))))

    @cached_property
    def true_effectiveness(self) -> Floats:
        return WindTunnel(self.aircraft.airframe).effectiveness(self.x, self.gains[:, None])

    def effectiveness_error(self, estimate: Floats, start: float, end: float = math.inf) -> Floats:
        """RMS error of Cl_da, Cm_de and Cn_dr, over the RMS of their true values."""
        rows = (start <= self.t) & (self.t < end)
        true, estimated = (matrices[rows].diagonal(0, 1, 2) for matrices in (self.true_effectiveness, estimate))
        return np.asarray(np.linalg.norm(estimated - true, axis=0) / np.linalg.norm(true, axis=0))


def in_real_time() -> Callable[[int], None]:
    """An `after_step` that keeps the flight to the wall clock."""
    start = time.monotonic()
    return lambda row: time.sleep(max(0.0, start + (row + 1) * STEP - time.monotonic()))


def fly(
    aircraft: Aircraft,
    plan: Plan,
    source: Source,
    controller: Indi,
    fault: Fault | None = None,
    after_step: Callable[[int], object] = lambda row: None,
) -> Record:
    rows, ideal = [], aircraft.rates
    for row, (speed, excitation) in enumerate(zip(plan.speed, plan.excitation, strict=True)):
        x, gyros, t = aircraft.read()
        reply = source.step(x, gyros, t)
        wanted = wanted_rates(aircraft, plan, row)
        command = controller.command(wanted, gyros, reply, t)
        rows.append((t, x, gyros, aircraft.gains.copy(), aircraft.rates, wanted, ideal, controller.effectiveness))
        if fault and t >= fault.t:
            aircraft.gains = np.array(fault.gains)
        aircraft.step(command + excitation, speed)
        ideal = ideal - math.expm1(-controller.bandwidth * STEP) * (wanted - ideal)
        after_step(row)
        if aircraft.crashed:
            break
    return Record(aircraft, *map(np.array, zip(*rows, strict=True)))
