"""Samples are held for a while before they teach the detail, so that a detected change can take them back."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.samples import new_samples
from loftline.learn.vectors import copy
from loftline.optimum.information import Samples
from loftline.saved import MAX_COUNT, require

CAPACITY = tuning.MOST_HELD_SAMPLES + 2 * tuning.REPLAY_SAMPLES  # they are released before each replay
ADDED, RELEASED = range(2)


class Hold(NamedTuple):
    """A ring."""

    counts: Ints
    stamps: Ints  # the clock's count at each row
    samples: Samples


def new_hold(layout: Layout) -> Hold:
    return Hold(np.zeros(2, np.int64), np.zeros(CAPACITY, np.int64), new_samples(layout, CAPACITY))


@inline
def add(hold: Hold, seen: int, x: Floats) -> int:
    """Start a row, and return its place."""
    row: int = hold.counts[ADDED] % CAPACITY
    copy(x, hold.samples.x[row])
    hold.stamps[row] = seen
    hold.counts[ADDED] += 1
    return row


@inline
def set_output(hold: Hold, row: int, output: int, target: float, kept: bool, gains: Floats) -> None:
    hold.samples.target[row, output], hold.samples.weight[row, output] = target, kept
    copy(gains, hold.samples.gains[row, output])


@inline
def holding_time(clock: Record) -> float:
    """In samples."""
    return float(min(tuning.HOLD_S * clock.rate, tuning.HOLD_SHARE * clock.seen, tuning.MOST_HELD_SAMPLES))


@inline
def release_next(hold: Hold, clock: Record) -> int:
    """The place of the oldest row that has now waited long enough, or -1."""
    row: int = hold.counts[RELEASED] % CAPACITY
    if hold.counts[RELEASED] == hold.counts[ADDED] or clock.seen - hold.stamps[row] < holding_time(clock):
        return -1
    hold.counts[RELEASED] += 1
    return row


def waiting(hold: Hold) -> Ints:
    """The places of the rows that are held, oldest first."""
    return np.arange(hold.counts[RELEASED], hold.counts[ADDED]) % CAPACITY


def take_back(hold: Hold) -> None:
    hold.counts[RELEASED] = hold.counts[ADDED]


def forget(hold: Hold, output: int) -> None:
    hold.samples.weight[:, output] = 0.0


def check_hold(hold: Hold) -> None:
    added, released = hold.counts.tolist()
    require(0 <= released <= added < min(MAX_COUNT, released + CAPACITY), "hold")
