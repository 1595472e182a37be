"""The loop that closes an aircraft, a model and a controller, and the record that it leaves."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from loftline.arrays import Floats
from loftline.results import Event, Health
from loftline_client.controllers import Excitation, Indi, Reply
from loftline_client.simulator import (
    EXCITATION_PEAKS,
    FLIGHT_STATE,
    SURFACES,
    Aircraft,
    Airframe,
    Plan,
    WindTunnel,
    wanted_rates,
)

# A flight faster than real time waits when more samples than this are unlearnt, so the model is at most 20 ms old.
MOST_UNLEARNT = 1
TIMING_SECONDS = 1.0  # between the controller's updates of its timing


class Answered(Reply, Protocol):
    behind: float


class Source(Protocol):
    """A model in the service, or a baseline."""

    @property
    def events(self) -> Sequence[Event]: ...
    def step(self, x: Floats, y: Floats, t: float, /) -> Answered: ...
    def health(self) -> Health | None: ...


class Fault(NamedTuple):
    t: float
    gains: tuple[float, float, float]  # of aileron, elevator and rudder


@dataclass
class Record:
    """One row for each step flown. A crash ends it early."""

    aircraft: Aircraft
    t: Floats
    x: Floats  # as the sensors read it
    state: Floats  # the true FLIGHT_STATE
    gyros: Floats
    gains: Floats
    rates: Floats  # true
    wanted: Floats  # by the pilot
    ideal: Floats  # the first-order response to `wanted` that the controller is designed to give
    effectiveness: Floats  # (rows, 3, 3), as the controller used it
    excitation: Floats  # added to the commands
    behind: Floats  # s of flight that the model had yet to learn

    def tracking_error(self, target: Floats, start: float, end: float = math.inf) -> Floats:
        """RMS of p, q and r about `wanted` or `ideal`, in deg/s."""
        misses = (self.rates - target)[(start <= self.t) & (self.t < end)]
        return np.asarray(np.degrees(np.sqrt(np.mean(misses**2, axis=0))))

    @cached_property
    def true_effectiveness(self) -> Floats:
        return WindTunnel(self.aircraft.airframe).effectiveness(self.state, self.gains[:, None])

    def effectiveness_error(self, estimate: Floats, start: float, end: float = math.inf) -> Floats:
        """RMS error of Cl_da, Cm_de and Cn_dr, over the RMS of their true values."""
        rows = (start <= self.t) & (self.t < end)
        true, estimated = (matrices[rows].diagonal(0, 1, 2) for matrices in (self.true_effectiveness, estimate))
        return np.asarray(np.linalg.norm(estimated - true, axis=0) / np.linalg.norm(true, axis=0))


def surface_excitation(airframe: Airframe, seed: int, share: float = 0.5, floor: float = 0.0) -> Excitation:
    """At a `share` of 1, the surfaces are shaken by up to 3°, 2° and 4°."""
    peaks = dict(zip(FLIGHT_STATE[SURFACES], share * EXCITATION_PEAKS, strict=True))
    return Excitation(airframe.instrumented_spec, peaks, floor=floor, seed=seed)


def in_real_time(step: float) -> Callable[[int], None]:
    """An `after_step` that keeps the flight to the wall clock."""
    start = time.monotonic()
    return lambda row: time.sleep(max(0.0, start + (row + 1) * step - time.monotonic()))


def fly(
    aircraft: Aircraft,
    plan: Plan,
    source: Source,
    controller: Indi,
    fault: Fault | None = None,
    after_step: Callable[[int], object] = lambda row: None,
    excitation: Excitation | None = None,
) -> Record:
    """With `excitation`, the plan's own is left out, and rows end in the instruments of `instrumented_spec`."""
    rows, ideal, step = [], aircraft.rates, aircraft.airframe.step
    for row, (speed, shake) in enumerate(zip(plan.speed, plan.excitation, strict=True)):
        x, gyros, t = aircraft.read()
        x = excitation.with_instruments(x) if excitation else x
        reply = source.step(x, gyros, t)
        if row % round(TIMING_SECONDS / step) == 0 and (health := source.health()):
            controller.use_timing(health)
        wanted = wanted_rates(aircraft, plan, row)
        command = controller.command(wanted, gyros, reply, t)
        shake = excitation.step(reply, t, source.events) if excitation else shake
        truth = aircraft.state, gyros, aircraft.gains.copy(), aircraft.rates
        rows.append((t, x, *truth, wanted, ideal, controller.effectiveness, shake, reply.behind))
        if fault and t >= fault.t:
            aircraft.gains = np.array(fault.gains)
        aircraft.step(command + shake, speed)
        ideal = ideal - math.expm1(-controller.bandwidth * step) * (wanted - ideal)
        after_step(row)
        if aircraft.crashed:
            break
    return Record(aircraft, *map(np.array, zip(*rows, strict=True)))
