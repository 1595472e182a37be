"""A young model's samples, kept whole so that they can be learnt again once their noise and timing are better known."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.vectors import copy
from loftline.saved import require

COUNT, DUE = range(2)
CLOSED = -1  # in place of DUE


class Opening(NamedTuple):
    counts: Ints
    x: Floats
    y: Floats  # NaN where it was not measured
    t: Floats
    streams: Ints


def new_opening(inputs: int, outputs: int) -> Opening:
    rows = tuning.OPENING_SAMPLES
    samples = np.zeros((rows, inputs)), np.zeros((rows, outputs)), np.zeros(rows)
    return Opening(np.array([0, 1]), *samples, np.zeros(rows, np.int64))


@inline
def record(opening: Opening, stream: int, x: Floats, y: Floats, t: float) -> bool:
    """True if it is time to learn them again."""
    row = opening.counts[COUNT]
    if row >= opening.counts[DUE]:
        return False
    copy(x, opening.x[row])
    copy(y, opening.y[row])
    opening.t[row], opening.streams[row], opening.counts[COUNT] = t, stream, row + 1
    return bool(row + 1 == opening.counts[DUE])


def kept(opening: Opening) -> Opening:
    """Without the room that is not in use."""
    return Opening._make([opening.counts, *(array[: opening.counts[COUNT]] for array in opening[1:])])


def is_due(opening: Opening) -> bool:
    return bool(opening.counts[COUNT] == opening.counts[DUE])


def schedule_next(opening: Opening, effort: float) -> None:
    count, growth = opening.counts[COUNT], tuning.OPENING_GROWTH ** (1 / max(effort, tuning.LEAST_EFFORT))
    due = max(int(growth * count), count + tuning.REPLAY_SAMPLES - 1)
    if count < tuning.UNSCREENED_SAMPLES:
        due = min(due, tuning.UNSCREENED_SAMPLES)
    opening.counts[:] = (count, min(due, len(opening.t))) if count < len(opening.t) else (0, CLOSED)


def close(opening: Opening) -> None:
    opening.counts[:] = 0, CLOSED


def check_opening(opening: Opening) -> None:
    count, due = opening.counts.tolist()
    require(0 <= count < due <= len(opening.t) or (count, due) == (0, CLOSED), "opening")


def unsound(y: Floats) -> Flags:
    """Which of an output's measurements hindsight rules out, since they came before anything was typical.

    Those are a constant that it began with and has since left, such as a no-data value, and spikes among the first.
    """
    rows, out = np.flatnonzero(~np.isnan(y)), np.zeros(len(y), np.bool_)
    if len(rows) and (run := int(np.argmax(y[rows] != y[rows[0]]))) > tuning.HINDSIGHT_VALUES:
        out[rows[:run]], rows = True, rows[run:]
    rows = rows[: tuning.UNSCREENED_SAMPLES]
    if len(distinct := np.unique(y[rows])) > tuning.HINDSIGHT_VALUES:  # a no-data value may fill most of the rows
        spread = np.quantile(np.abs(distinct - np.median(distinct)), tuning.HINDSIGHT_QUANTILE)
        out[rows] = np.abs(y[rows] - np.median(distinct)) > tuning.HINDSIGHT_SPIKE * spread
    return out
