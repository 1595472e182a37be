"""Recorded rows, played into a link."""

import time
from collections.abc import Callable

import numpy as np

from loftline.arrays import Floats
from loftline_client.link import Link

BATCH_ROWS = 1000  # also how far the sender may get ahead of the learner
LONGEST_PAUSE_S = 1.0  # of a gap in the log


def schedule(t: Floats, speed: float) -> Floats:
    """When each row is due, in seconds from the first. Long gaps are cut short, and a new flight starts at once."""
    steps = np.maximum(np.diff(t, prepend=t[0]), 0)
    longest = max(LONGEST_PAUSE_S, float(np.median(steps)))
    return np.cumsum(np.minimum(steps, longest) / speed, dtype=np.float64)


def play(
    link: Link, x: Floats, y: Floats, t: Floats | None, speed: float | None, progress: Callable[[float], None]
) -> None:
    """Send every row, no sooner than it is due, and wait until all are learnt. With no speed, none waits."""
    due = np.zeros(len(x)) if t is None or speed is None else schedule(t, speed)
    began, start = time.monotonic(), 0
    while start < len(x):
        time.sleep(max(due[start] - (time.monotonic() - began), 0))
        rows_due = int(np.searchsorted(due, time.monotonic() - began, "right"))
        stop = min(max(rows_due, start + 1), start + BATCH_ROWS)
        link.keep_within(BATCH_ROWS)
        link.send(x[start:stop], y[start:stop], None if t is None else t[start:stop])
        start = stop
        progress(start / len(x))
    link.flush()
