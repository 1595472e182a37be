"""How far learning is thinned when a model falls behind its flight.

It is settled as rows are queued, not as they are learnt, so that it is stored in the same commit as they are.
"""

import time
from collections import deque
from contextlib import suppress
from itertools import count

from loftline_service.hosting.entries import Entry

# A fault shows only once its rows are learnt, so replay and solves give way before the wait has more than doubled.
LATE_SECONDS = 0.25
LEAST_EFFORT = 0.125  # of the usual replay and solves, however late the rows are


def affordable_effort(queue: deque[Entry]) -> float:
    """For rows that join this queue. A sender that waits for each batch always gets 1, so its results repeat."""
    return min(max(2 - _longest_wait(queue) / LATE_SECONDS, LEAST_EFFORT), 1.0)


def _longest_wait(queue: deque[Entry]) -> float:
    with suppress(IndexError):  # by index, since a worker takes entries meanwhile
        for entry in map(queue.__getitem__, count()):
            if entry.record is not None and entry.done_rows < entry.record.rows:
                return time.monotonic() - entry.arrived
    return 0.0
