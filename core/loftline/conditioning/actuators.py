"""From commands to actuator positions: limits, then a first-order lag."""

import math

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, Records, as_floats, require_finite
from loftline.errors import InputError, SpecError
from loftline.jit import inline, kernel
from loftline.spec import Spec

ACTUATOR = np.dtype([("least", "f8"), ("most", "f8"), ("lag", "f8")])


class Actuators:
    """Where one stream's actuators are. A row's command is the one that has acted since the row before."""

    def __init__(self, spec: Spec) -> None:
        self._table = actuator_table(spec)
        self._positions = np.zeros(len(spec.inputs))
        self._time = math.inf
        self.needs_time = any(entry.lag for entry in spec.inputs)
        self.active = self.needs_time or any(entry.limits for entry in spec.inputs)

    def advance(self, x: Floats, t: ArrayLike | None) -> Floats:
        """A checked row or rows, with each command replaced by its actuator's position at `t`."""
        if not self.active:
            return x
        positions = np.array(x, np.float64, order="C")
        rows = positions.reshape(-1, len(self._table))
        times = as_times(t, len(rows), self.needs_time)
        self._time = _advance(self._table, self._positions, self._time, rows, times)
        return positions


def actuator_table(spec: Spec) -> Records:
    for entry in spec.inputs:
        if entry.lag == "auto":
            raise SpecError(
                f'input {entry.name!r} has lag = "auto", which only `loftline fit` can find, from a log. '
                "Give the lag in seconds, or start from the fitted model"
            )
    return np.array([(*(entry.limits or (-math.inf, math.inf)), entry.lag) for entry in spec.inputs], ACTUATOR)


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


@kernel
def _advance(table: Records, positions: Floats, time: float, rows: Floats, times: Floats) -> float:
    for row in range(len(rows)):
        step, time = times[row] - time, times[row]
        for column in range(len(table)):
            command, lag = limited(table[column], rows[row, column]), table[column]["lag"]
            if lag > 0 and step >= 0:
                positions[column] += approach(lag, step) * (command - positions[column])
            else:
                positions[column] = command
            rows[row, column] = positions[column]
    return time
