"""Faults that one channel shows by itself: clipping, held values, gaps, and motion too fast for its rate."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from loftline.arrays import Floats
from loftline.logs.clock import usual_step

GAP_STEPS = 5  # nothing is interpolated across a step of this many times the channel's usual one
SLOWER_STEPS = 1.8  # a channel updated every this many rows or more is slow; a little less is jitter
# A rounded peak spends at most 2.4 times as long on its last quantum as on the next. A rail holds many more rows.
RAIL_RATIO, RAIL_NEIGHBOURS = 5, 3
FEWEST_LEVELS = 16  # a channel with fewer values is a switch, a doublet or a grid, and is meant to stand still
REGULAR_SHARE = 0.5  # of a held channel's changes, which come one update after the last
UPDATE_JITTER = 0.15  # of the time between updates
TREND_S = 2.0  # slower motion is trim, which identifies nothing
MOST_ALIASED = 0.1  # of a channel's motion; the bias of a gain is about as large
_WHITE_FOURTH_DIFFERENCE = 70  # its variance, for unit white noise


def find_rails(values: Floats) -> list[float]:
    """The extremes, on either side of zero, at which a moving signal piles up."""
    values, rails = values[np.isfinite(values)], []
    for side in (-1, 1):
        outward = side * values
        rail = outward.max(initial=0)
        count = np.count_nonzero(at := outward == rail)
        if rail > 0 and RAIL_RATIO <= count < len(values) / 2 and (at[1:] & at[:-1]).any():
            counts = np.unique(outward, return_counts=True)[1]
            if len(counts) >= FEWEST_LEVELS and count > RAIL_RATIO * counts[-1 - RAIL_NEIGHBOURS : -1].mean():
                rails.append(float(side * rail))
    return rails


def hold_time(t: Floats, values: Floats) -> float:
    """The time between updates of a channel that repeats its value in between, or else zero."""
    known = np.isfinite(values)
    t, values = (t, values) if known.all() else (t[known], values[known])
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    if (
        not FEWEST_LEVELS <= len(changes) < len(values) / SLOWER_STEPS
        or len(np.unique(values[changes])) < FEWEST_LEVELS
    ):
        return 0.0
    rows, spans = np.diff(changes), np.diff(t[changes])
    usual = np.median(rows)
    regular = np.abs(rows - usual) <= max(UPDATE_JITTER * usual, 1)
    # A coarsely rounded signal also repeats itself, but it changes on successive rows where it moves fast.
    early = rows < np.floor((1 - UPDATE_JITTER) * usual) - (usual > 2)
    if regular.mean() < REGULAR_SHARE or early.mean() > UPDATE_JITTER or rows[regular].mean() < SLOWER_STEPS:
        return 0.0
    return float(max(spans[regular].mean(), 0.0))


def aliased_share(values: Floats, step: float) -> float:
    """Power near half the sampling rate suggests as much beyond it. This is that floor, over the channel's motion."""
    if len(values) < FEWEST_LEVELS:
        return 0.0
    motion = np.var(values - uniform_filter1d(values, max(round(TREND_S / step), 5), mode="nearest"))
    return float(np.mean(np.diff(values, 4) ** 2) / _WHITE_FOURTH_DIFFERENCE / motion) if motion else 0.0


def find_gaps(t: Floats) -> list[tuple[float, float]]:
    after = np.flatnonzero(np.diff(t) > GAP_STEPS * usual_step(t))
    return list(zip(t[after].tolist(), t[after + 1].tolist(), strict=True))
