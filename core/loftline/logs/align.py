"""Channels of any rates, brought onto one clock."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.logs.clock import usual_step

GAP_STEPS = 5  # nothing is interpolated across a step of this many times the channel's usual one
# A column with more of its cells empty than this is a slower channel. With fewer, those rows are faulty.
SLOWER_SHARE = 0.3


class Series(NamedTuple):
    t: Floats  # never decreasing; channels of one table share one array
    values: Floats


def align(series: Sequence[Series], outputs: int, left_out: Counter[str]) -> tuple[Floats, list[Floats]]:
    """The times of the slowest of the last `outputs` series, and every series there; NaN where it is unknown.

    Outputs are what is fitted, so none is made up between its measurements.
    """
    series = [_finite(one) if is_slower(one.values) else one for one in series]
    clocks = {id(one.t): one.t for one in series[-outputs:]}.values()
    clock = max(clocks, key=usual_step) if len(clocks) > 1 else series[-1].t
    fresh = _first_at_each_time(clock)
    t = clock[fresh]
    left_out["a repeated time"] += len(clock) - len(t)
    return t, [one.values[fresh] if one.t is clock else _interpolated(one, t) for one in series]


def is_slower(values: Floats) -> bool:
    return bool(np.isnan(values).sum() > SLOWER_SHARE * len(values))


def _finite(one: Series) -> Series:
    known = ~np.isnan(one.values)
    return Series(one.t[known], one.values[known])


def _first_at_each_time(t: Floats) -> slice | np.ndarray:
    fresh = np.diff(t, prepend=-np.inf) > 0
    return slice(None) if fresh.all() else fresh


def _interpolated(one: Series, at: Floats) -> Floats:
    t, values = _finite(one)
    fresh = _first_at_each_time(t)
    t, values = t[fresh], values[fresh]
    if not len(t):
        return np.full(len(at), np.nan)
    result: Floats = np.interp(at, t, values, left=np.nan, right=np.nan)
    after = np.minimum(np.searchsorted(t, at), len(t) - 1)
    result[(t[after] != at) & (t[after] - t[after - 1] > GAP_STEPS * usual_step(t))] = np.nan
    return result
