"""From timed messages, in any order, to rows. They are aligned as a log's channels are."""

import math
from bisect import bisect_left
from collections import Counter

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Floats
from loftline.logs.align import Series, align
from loftline.logs.clock import usual_step
from loftline_client.bridge.mavlink.subscription import Reading, Subscription

HISTORY = 50  # messages of each group that are kept once used, to show its usual step
LONGEST_WAIT_S = 3.0  # for a slow message, after which the rows that need it are given up
MOST_KEPT = 10_000  # messages of a group, should the clock stand still
SLOWER = 1.5  # times the step: another output's message takes over the rows' times only if it is this much slower


class Rows:
    """One run of the vehicle's clock."""

    def __init__(self, subscription: Subscription) -> None:
        self._subscription, self._done = subscription, -math.inf
        self._times: dict[str, list[float]] = {group: [] for group in subscription.groups}
        self._values: dict[str, list[list[float]]] = {group: [] for group in subscription.groups}
        bindings = [binding for group in subscription.groups.values() for binding in group]
        self._names = [binding.name for binding in bindings]
        self._measured = [index for index, binding in enumerate(bindings) if binding.measured] or [0]
        self._pacing = self._measured[0]

    def add(self, reading: Reading, t: float) -> str | None:
        """Returns what is wrong with it, if it is repeated or too late for its row."""
        times, values = self._times[reading.group], self._values[reading.group]
        at = bisect_left(times, t)
        if times[at : at + 1] == [t]:
            return "repeated"
        times.insert(at, t)
        values.insert(at, reading.values)
        del times[:-MOST_KEPT], values[:-MOST_KEPT]
        return "late" if t <= self._done else None

    def take(self, until: float, patient: bool = True) -> tuple[Floats, Floats, int]:
        """New rows up to `until`: their times, their inputs and outputs, and how many more lacked a value.

        If `patient`, a row waits for each message that follows it, as interpolation needs.
        """
        newest = [times[-1] if times else -math.inf for times in self._times.values()]
        given_up = max(newest) - (LONGEST_WAIT_S if patient else 0.0)
        until = min(until, max(min(newest), given_up))
        done, self._done = self._done, max(self._done, until)
        series = self._series()
        self._choose_pacing(series)
        t, columns, _ = align(series, [self._pacing], Counter(), self._subscription.fast_hz)
        assert t is not None
        new = (t > done) & (t <= until)
        derived = self._subscription.wiring.derive({n: c[new] for n, c in zip(self._names, columns, strict=True)})
        table = np.column_stack([np.broadcast_to(column, new.sum()) for column in derived])
        whole = (np.abs(table) <= MAX_MAGNITUDE).all(axis=1)
        for group, times in self._times.items():
            used = max(bisect_left(times, self._done) - HISTORY, 0)
            del times[:used], self._values[group][:used]
        return t[new][whole], table[whole], int((~whole).sum())

    def _choose_pacing(self, series: list[Series]) -> None:
        """Rows take the times of the slowest output."""
        steps = {index: usual_step(series[index].t) for index in self._measured if len(series[index].t) > 1}
        slowest = max(steps, key=steps.__getitem__, default=None)
        if slowest is not None and steps[slowest] > SLOWER * steps.get(self._pacing, 0):
            self._pacing = slowest

    def _series(self) -> list[Series]:
        series = []
        for group, bindings in self._subscription.groups.items():
            t, table = np.array(self._times[group]), np.reshape(self._values[group], (-1, len(bindings)))
            series += [Series(t, column) for column in np.where(np.isfinite(table), table, np.nan).T]
        return series
