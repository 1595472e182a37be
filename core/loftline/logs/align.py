"""Channels of any rates, brought onto one clock."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.logs.checks import GAP_STEPS, SLOWER_STEPS, aliased_share, hold_time
from loftline.logs.clock import usual_step

# A column with more of its cells empty than this is a slower channel. With fewer, those rows are faulty.
SLOWER_SHARE = 0.3
SAME_TIME = 1e-3  # of a step: clocks in different units round differently


class Series(NamedTuple):
    t: Floats  # never decreasing; channels of one table share one array
    values: Floats


class Slow(NamedTuple):
    """A channel that is updated less often than the rows come. Between updates it may have moved, or stood still."""

    rate: float  # Hz
    held: bool  # whether the log repeats its value between updates
    aliased: float  # the share of its motion that seems too fast for that rate
    stepped: Floats  # at each row, if it stood still


class Aligned(NamedTuple):
    t: Floats | None
    values: list[Floats]  # NaN where unknown
    slow: dict[int, Slow]  # by the number of the series


def align(series: Sequence[Series], outputs: Sequence[int], left_out: Counter[str], fast_hz: float) -> Aligned:
    """Every series at the times of the slowest of those numbered `outputs`. Above `fast_hz`, none counts as slow.

    Outputs are what is fitted, so none is made up between its measurements.
    """
    series = [_finite(one) if is_slower(one.values) else one for one in series]
    clocks = list({id(series[index].t): series[index].t for index in outputs}.values())
    clock = max(clocks, key=usual_step) if len(clocks) > 1 else clocks[0]
    fresh = _first_at_each_time(clock)
    t = clock[fresh]
    left_out["a repeated time"] += len(clock) - len(t)
    values = [one.values[fresh] if one.t is clock else _interpolated(one, t) for one in series]
    slow, slower = {}, max(SLOWER_STEPS * usual_step(t), 1 / fast_hz)
    for index in sorted(set(range(len(series))) - set(outputs)):
        held = updates(series[index])
        own = held or series[index]
        if own.t is not clock and (step := usual_step((own := _distinct(own)).t)) > slower:
            unknown, last = np.isnan(values[index]), np.searchsorted(own.t, t, "right") - 1
            slow[index] = Slow(1 / step, bool(held), aliased_share(own.values, step), own.values[np.maximum(last, 0)])
            values[index] = _curve(own, t)
            values[index][unknown] = slow[index].stepped[unknown] = np.nan
    return Aligned(t, values, slow)


def updates(one: Series) -> Series | None:
    """A held channel at the times when it was updated, whether or not that changed it."""
    if not (step := hold_time(*one)):
        return None
    t, values = _finite(one)
    changes = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    spans = np.diff(t[changes], append=t[-1])
    counts = np.clip(np.rint(spans / step), 1, np.diff(changes, append=len(t))).astype(np.int64)
    places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return Series(t[changes].repeat(counts) + places * (spans / counts).repeat(counts), values[changes].repeat(counts))


def is_slower(values: Floats) -> bool:
    return bool(np.isnan(values).sum() > SLOWER_SHARE * len(values))


def _finite(one: Series) -> Series:
    known = ~np.isnan(one.values)
    return Series(one.t[known], one.values[known])


def _first_at_each_time(t: Floats) -> slice | np.ndarray:
    fresh = np.diff(t, prepend=-np.inf) > 0
    return slice(None) if fresh.all() else fresh


def _distinct(one: Series) -> Series:
    t, values = _finite(one)
    fresh = _first_at_each_time(t)
    return Series(t[fresh], values[fresh])


def _curve(one: Series, at: Floats) -> Floats:
    """Catmull-Rom. Straight lines would cut the peaks of a slow channel, and so overstate its effect."""
    from scipy.interpolate import CubicHermiteSpline  # slow to load, and few logs need it

    slopes = np.gradient(one.values) / np.gradient(one.t)
    return np.asarray(CubicHermiteSpline(one.t, one.values, slopes)(at.clip(one.t[0], one.t[-1])))


def _interpolated(one: Series, at: Floats) -> Floats:
    t, values = _distinct(one)
    if not len(t):
        return np.full(len(at), np.nan)
    result: Floats = np.interp(at, t, values)
    step, after = usual_step(t), np.clip(np.searchsorted(t, at), 1, len(t) - 1)
    before, later = at - t[after - 1], t[after] - at
    nearest = np.minimum(np.abs(before), np.abs(later))
    unknown = (before < 0) | (later < 0) | (before + later > GAP_STEPS * step)
    result[unknown & (nearest > SAME_TIME * step)] = np.nan
    return result
