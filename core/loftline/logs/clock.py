"""A log's times, put in order."""

from collections import Counter

import numpy as np
from scipy.ndimage import median_filter

from loftline.arrays import Flags, Floats, Ints

Rows = Ints | slice

JUMP_STEPS = 20  # a time this many usual steps out of line is no longer jitter, but garbage or a new flight
WILD_WINDOW = 9  # rows; up to four garbled times in a row are told from a new flight
WILD_END_SPANS = 100  # a first or last time is garbage when it is this many times the log's length away


def usual_step(t: Floats) -> float:
    """The median of the steps that move, or zero when none does."""
    steps = np.abs(np.diff(t))
    steps = steps[steps > 0]
    return float(np.quantile(steps, 0.5, method="lower", overwrite_input=True)) if len(steps) else 0.0


def end_to_end(t: Floats, pause: float = 0.0) -> Floats:
    """One clock for several flights, whose own may overlap: each step back becomes `pause`."""
    steps = np.diff(t, prepend=t[0])
    return t + np.cumsum(np.where(steps < 0, pause - steps, 0)) if (steps < 0).any() else t


def split_flights(t: Floats, left_out: Counter[str]) -> tuple[list[Rows], int]:
    """The rows of each flight in order of time, and how many stepped back. A new flight restarts the clock."""
    if len(t) > 1 and np.isfinite(t[[0, -1]]).all() and (np.diff(t) >= 0).all() and not any(_wild_ends(t)):
        return [slice(None)], 0
    rows = np.flatnonzero(np.isfinite(t))
    left_out["no time"] += len(t) - len(rows)
    jump = JUMP_STEPS * usual_step(t[rows])
    wild = _wild(t[rows], jump)
    left_out["a time far from its neighbours'"] += int(wild.sum())
    rows = rows[~wild]
    steps = np.diff(t[rows])
    flights = np.split(rows, np.flatnonzero(steps < -jump) + 1)
    unordered = int(np.count_nonzero((steps < 0) & (steps >= -jump)))
    return [flight[np.argsort(t[flight], kind="stable")] for flight in flights], unordered


def _wild(t: Floats, jump: float) -> Flags:
    if len(t) < 3:
        return np.zeros(len(t), np.bool_)
    # Times in order are their own running median, however long their gaps.
    wild: Flags = np.abs(t - median_filter(t, min(WILD_WINDOW, len(t) - 1 | 1), mode="nearest")) > jump
    wild[[0, -1]] = _wild_ends(t)
    return wild


def _wild_ends(t: Floats) -> tuple[bool, bool]:
    low, high = np.quantile(t, [0.25, 0.75], method="nearest")
    reach = WILD_END_SPANS * 2 * (high - low) or np.inf
    first, last = np.minimum(np.abs(t[[0, -1]] - t[[1, -2]]), np.abs(t[[0, -1]] - low)) > reach
    return bool(first), bool(last)
