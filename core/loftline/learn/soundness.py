"""Checks on a learner's state that came from a file. Kernels check no bounds, so all that they index by is here."""

from collections.abc import Iterable

import numpy as np

from loftline.arrays import Records
from loftline.learn.kalman import MAX_PENDING
from loftline.learn.polish import Polish
from loftline.learn.replay import BUCKETS
from loftline.learn.state import HELD_ROWS, Memory
from loftline.saved import require


def require_sound(memory: Memory, polishes: Iterable[Polish], pass_every: int, places: Records) -> None:
    """`pass_every` and `places` are what the spec makes them."""
    clock = memory.clock[0]
    require(clock["pass_every"] == pass_every, "clock")
    require(np.array_equal(memory.kalman.places, places), "kalman.places")
    seen, stamps = clock["seen"], memory.stamps[: max(clock["held"], 0)]
    require(0 <= seen < 1 << 62 and 0 <= clock["held"] < HELD_ROWS, "clock")
    require(max(clock["chores_due"] - seen, 1) <= HELD_ROWS - clock["held"], "clock")
    require((np.diff(np.r_[0, stamps, seen + 1]) > 0).all(), "stamps")
    require(np.isin(memory.kalman.tracks["pending"], np.arange(MAX_PENDING)).all(), "kalman.tracks")
    require(((memory.store.bucket >= 0) & (memory.store.bucket < BUCKETS)).all(), "store.bucket")
    require(all(polish.is_sound() for polish in polishes), "polish")
    sizes = [memory.levels[name] for name in ("count", "variance", "noise", "usual_step", "power")]
    sizes += [memory.held.weight, memory.moments.diagonal(), memory.changes.redundancy - 1]
    require(all((array >= 0).all() for array in sizes) and (memory.levels["correlation"] > 0).all(), "statistics")
