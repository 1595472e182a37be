"""The loop that closes an aircraft, a model and a controller, and the record that it leaves."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from loftline.arrays import Floats
from loftline_client.controllers import Indi, Reply
from loftline_client.simulator import STEP, Aircraft, Plan, WindTunnel, wanted_rates


class Source(Protocol):
    """A link, or a baseline."""

    def step(self, x: Floats, y: Floats, t: float, /) -> Reply: ...


class Fault(NamedTuple):
    t: float
    gains: tuple[float, float, float]  # of aileron, elevator and rudder


@dataclass
class Record:
    """One row for each step flown."""

    aircraft: Aircraft
    t: Floats
    x: Floats  # as the sensors read it
    gyros: Floats
    gains: Floats
    rates: Floats  # true
    reference: Floats  # the rates of an ideal first-order response to the pilot
    effectiveness: Floats  # (rows, 3, 3), as the controller used it

    def tracking_error(self, start: float, end: float = math.inf) -> Floats:
        """RMS of p, q and r about the reference, in deg/s."""
        misses = (self.rates - self.reference)[(start <= self.t) & (self.t < end)]
        return np.asarray(np.degrees(np.sqrt(np.mean(misses**2, axis=0))))

    def true_effectiveness(self, rows: slice) -> Floats:
        return WindTunnel(self.aircraft.airframe).effectiveness(self.x[rows], self.gains[rows, None])


def fly(
    aircraft: Aircraft,
    plan: Plan,
    source: Source,
    controller: Indi,
    fault: Fault | None = None,
    after_step: Callable[[int], None] = lambda row: None,
) -> Record:
    rows, reference = [], aircraft.rates
    for row, (speed, excitation) in enumerate(zip(plan.speed, plan.excitation, strict=True)):
        x, gyros, t = aircraft.read()
        reply = source.step(x, gyros, t)
        wanted = wanted_rates(aircraft, plan, row)
        command = controller.command(wanted, gyros, reply, t)
        rows.append((t, x, gyros, aircraft.gains, aircraft.rates, reference, controller.effectiveness))
        if fault and t >= fault.t:
            aircraft.gains = np.array(fault.gains)
        aircraft.step(command + excitation, speed)
        reference = reference - math.expm1(-controller.bandwidth * STEP) * (wanted - reference)
        after_step(row)
    return Record(aircraft, *map(np.array, zip(*rows, strict=True)))
