"""Samples are held for a while, so that a detected change can take them back.

Once released, a sample teaches the detail, and joins the normal equations at the next periodic update.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.samples import Rows, copy, copy_row, new_rows

WAITING_ROWS = int(tuning.HOLD_S * tuning.RATE_RANGE[1]) + tuning.BLOCK_SAMPLES  # they are released once a block
HELD_ROWS = WAITING_ROWS + tuning.UPDATE_SAMPLES + tuning.BLOCK_SAMPLES
HELD, RELEASED = range(2)


class Hold(NamedTuple):
    counts: Ints  # of the rows, and of the oldest among them that are released
    stamps: Ints  # the clock's count at each row
    rows: Rows


def new_hold(layout: Layout) -> Hold:
    return Hold(np.zeros(2, np.int64), np.zeros(HELD_ROWS, np.int64), new_rows(layout, HELD_ROWS))


@inline
def add(hold: Hold, seen: int, x: Floats) -> None:
    """Start a row, which `record` fills in."""
    copy(x, hold.rows.samples.x[hold.counts[HELD]])
    hold.stamps[hold.counts[HELD]] = seen
    hold.counts[HELD] += 1


@inline
def record(hold: Hold, output: int, target: float, detail: float, weight: float, gains: Floats) -> None:
    samples, row = hold.rows.samples, hold.counts[HELD] - 1
    samples.target[row, output], samples.weight[row, output], hold.rows.detail[row, output] = target, weight, detail
    copy(gains, samples.gains[row, output])


@inline
def release_next(hold: Hold, clock: Record) -> int:
    """The oldest row that has now waited long enough, or -1."""
    row: int = hold.counts[RELEASED]
    wait = min(tuning.HOLD_S * clock.rate, tuning.HOLD_SHARE * clock.seen)
    if row == hold.counts[HELD] or clock.seen - hold.stamps[row] < wait:
        return -1
    hold.counts[RELEASED] += 1
    return row


@inline
def drop_released(hold: Hold) -> None:
    count, hold.counts[RELEASED] = hold.counts[RELEASED], 0
    hold.counts[HELD] -= count
    for row in range(hold.counts[HELD]):
        copy_row(hold.rows, row + count, hold.rows, row)
        hold.stamps[row] = hold.stamps[row + count]


def take_back(hold: Hold, output: int) -> None:
    hold.rows.samples.weight[hold.counts[RELEASED] : hold.counts[HELD], output] = 0.0
