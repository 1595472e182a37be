"""From commands to actuator positions: limits, then a rate-limited first-order lag and a dead time."""

import math

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, Records, as_floats, require_finite
from loftline.errors import InputError
from loftline.jit import inline, kernel
from loftline.spec import Input, Spec

ACTUATOR = np.dtype([("least", "f8"), ("most", "f8"), ("lag", "f8"), ("delay", "f8"), ("rate_limit", "f8")])

# Points that a dead time remembers. A longer one thins them, which the lag's smooth output hardly notices.
PAST = 32
FIRST_LAG = 0.04  # s, from which a lag that is "auto" is learnt: between a racing motor's and a servo's
LEAST_LAG = 1e-9  # s, which any shorter one acts as. The learner divides by it


class Actuators:
    """Where one stream's actuators are. A row's command is the one that has acted since the row before."""

    def __init__(self, spec: Spec) -> None:
        self._table = actuator_table(spec)
        self._positions = np.zeros(len(spec.inputs))
        self._pasts = np.zeros((len(spec.inputs), 2, PAST))
        self._time, self._lags = math.inf, self._table["lag"]
        self.needs_time = spec.lagged
        self.active = self.needs_time or any(entry.limits for entry in spec.inputs)

    def use_lags(self, lags: Floats) -> None:
        """Those that a model has learnt, by input, in place of the spec's."""
        if lags is not self._lags:
            self._table["lag"] = self._lags = lags

    def advance(self, x: Floats, t: ArrayLike | None) -> Floats:
        """A checked row or rows, with each command replaced by its actuator's position at `t`."""
        if not self.active:
            return x
        positions = np.array(x, np.float64, order="C")
        rows = positions.reshape(-1, len(self._table))
        times = as_times(t, len(rows), self.needs_time)
        self._time = _advance(self._table, self._positions, self._pasts, self._time, rows, times)
        return positions


def actuator_table(spec: Spec) -> Records:
    rows = [
        (*(entry.limits or (-math.inf, math.inf)), known_lag(entry), entry.delay, entry.rate_limit or 0.0)
        for entry in spec.inputs
    ]
    return np.array(rows, ACTUATOR)


def known_lag(entry: Input) -> float:
    if entry.lag == "auto":
        return FIRST_LAG
    return max(entry.lag, LEAST_LAG) if entry.lag else 0.0


def slew_time(entry: Input) -> float:
    """Seconds to cross the actuator's whole travel at its rate limit."""
    least, most = entry.limits or (entry.low, entry.high)
    return (min(most, entry.high) - max(least, entry.low)) / entry.rate_limit if entry.rate_limit else 0.0


def as_times(t: ArrayLike | None, rows: int, needed: bool) -> Floats:
    if t is None:
        if needed:
            raise InputError("t is missing: this spec filters, lags or differentiates, so each row needs its time in s")
        return np.zeros(rows)
    times = as_floats(t, "t").reshape(-1)
    if len(times) != rows:
        raise InputError(f"t has {len(times)} values; it needs one for each of the {rows} rows")
    require_finite(times[:, None], "t", ("t",))
    return times


@inline
def limited(actuator: np.void, command: float) -> float:
    return float(min(max(command, actuator["least"]), actuator["most"]))


@inline
def approach(lag: float, step: float) -> float:
    """The share of the way to a held command that a lag covers in one step."""
    return -math.expm1(-step / lag)


@inline
def follow(lag: float, rate_limit: float, position: float, command: float, step: float) -> tuple[float, float]:
    """Solve x' = clip((command - x) / lag, ±rate_limit) over a step: x at its end, and the mean of x.

    A lag or a rate limit of 0 is none. The actuator slews until the lag asks for less than the limit.
    """
    slewing = slewing_miss = 0.0  # seconds, and the integral of command - x over them
    if rate_limit > 0:
        miss = command - position
        slewing = min(max(abs(miss) / rate_limit - lag, 0.0), step)
        slewed = math.copysign(rate_limit * slewing, miss)
        position, slewing_miss = position + slewed, slewing * (miss - slewed / 2)
    if lag == 0:
        return position if rate_limit > 0 and slewing == step else command, command - slewing_miss / step
    moved = approach(lag, step - slewing) * (command - position)
    mean = command - moved * lag / step
    return position + moved, mean - slewing_miss / step if slewing > 0 else mean


@kernel
def delayed(past: Floats, delay: float, time: float, value: float, first: bool) -> float:
    """Add a point to `past` (times, then values), and interpolate the signal `delay` seconds before it."""
    if delay == 0:
        return value
    newest = PAST - 1
    if first or past[0, newest] - past[0, newest - 1] >= delay / (PAST - 2):
        for k in range(newest):
            past[0, k], past[1, k] = (time, value) if first else (past[0, k + 1], past[1, k + 1])
    past[0, newest], past[1, newest] = time, value
    for k in range(newest, 0, -1):
        if past[0, k - 1] <= time - delay < past[0, k]:
            share = (past[0, k] - (time - delay)) / (past[0, k] - past[0, k - 1])
            return float(past[1, k] + share * (past[1, k - 1] - past[1, k]))
    return float(past[1, 0]) if time - delay < time else value  # before the start, or a delay lost in rounding


@kernel
def _advance(table: Records, positions: Floats, pasts: Floats, time: float, rows: Floats, times: Floats) -> float:
    for row in range(len(rows)):
        step, time = times[row] - time, times[row]
        for column in range(len(table)):
            actuator = table[column]
            command = limited(actuator, rows[row, column])
            if step >= 0:
                command, _ = follow(actuator["lag"], actuator["rate_limit"], positions[column], command, step)
            positions[column] = command
            rows[row, column] = delayed(pasts[column], table[column]["delay"], time, positions[column], step < 0)
    return time
