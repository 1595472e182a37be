"""Giving replies the first claim on the GIL.

A thread that wants the GIL sleeps for the switch interval, and then demands it. Linux may lengthen that sleep by the
thread's timer slack. So with a short interval, no slack on the event loop and much on the other threads, the loop gets
the GIL almost at once and is not interrupted in mid-reply. Other threads still get it whenever the loop lets go.
"""

import ctypes
import os
import sys
from contextlib import suppress

SWITCH_SECONDS = 2e-5 if sys.platform == "linux" else 1e-4  # Python's own 5 ms is many round trips
REPLY_SLACK_NS, BACKGROUND_SLACK_NS = 1, 1_000_000
PR_SET_TIMERSLACK = 29  # from linux/prctl.h


def put_first() -> None:
    """Call on the event loop's thread."""
    sys.setswitchinterval(SWITCH_SECONDS)
    _set_slack(REPLY_SLACK_NS)


def stand_back() -> None:
    """Call on every thread that the event loop starts. Threads that those start inherit it."""
    _set_slack(BACKGROUND_SLACK_NS)
    if sys.platform == "linux":
        # A batch thread keeps its share of the cores, but on waking it waits for whatever is running. A lower priority
        # would be quicker still, until a busy machine starved it while it held the GIL.
        with suppress(OSError):  # some sandboxes refuse
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _set_slack(nanoseconds: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_TIMERSLACK, *map(ctypes.c_ulong, (nanoseconds, 0, 0, 0)))
