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
SAME_TIME = 1e-3  # of a step: clocks in different units round differently


class Series(NamedTuple):
    t: Floats  # never decreasing; channels of one table share one array
    values: Floats


def align(series: Sequence[Series], outputs: Sequence[int], left_out: Counter[str]) -> tuple[Floats, list[Floats]]:
    """The times of the slowest of the series numbered `outputs`, and every series there; NaN where it is unknown.

    Outputs are what is fitted, so none is made up between its measurements.
    """
    series = [_finite(one) if is_slower(one.values) else one for one in series]
    clocks = list({id(series[index].t): series[index].t for index in outputs}.values())
    clock = max(clocks, key=usual_step) if len(clocks) > 1 else clocks[0]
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
    result: Floats = np.interp(at, t, values)
    step, after = usual_step(t), np.clip(np.searchsorted(t, at), 1, len(t) - 1)
    before, later = at - t[after - 1], t[after] - at
    nearest = np.minimum(np.abs(before), np.abs(later))
    unknown = (before < 0) | (later < 0) | (before + later > GAP_STEPS * step)
    result[unknown & (nearest > SAME_TIME * step)] = np.nan
    return result
