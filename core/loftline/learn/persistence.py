"""A learner's state as named arrays, and back. Kernels check no bounds, so all that they index by is checked here."""

import numpy as np

from loftline.arrays import Records
from loftline.learn.chores import Chores
from loftline.learn.kalman import MAX_PENDING
from loftline.learn.replay import BUCKETS
from loftline.learn.state import HELD_ROWS, UNPUBLISHED, UNSMOOTHED, Memory
from loftline.learn.surface import EMPTY_WEIGHT
from loftline.saved import Arrays, copy_arrays, flatten, prefixed, require

MAX_SEEN = 1 << 62  # samples, so that counting on cannot overflow


def named_arrays(chores: Chores, others: Arrays) -> dict[str, np.ndarray]:
    """These are the live arrays, not copies."""
    stored = chores.memory.clock["stored"][0]
    arrays = dict(flatten("", chores.memory), **others)
    del arrays["adam.young_gain"]
    for name in arrays:
        if name.startswith(("store.samples.", "store.bucket")):
            arrays[name] = arrays[name][:stored]
    arrays["kalman.covariance"] = chores.solver.covariance
    arrays.update(
        flatten("spread", chores.surveyor.spread), schedule=chores.schedule, mirrored=chores.recovery.mirrored
    )
    arrays |= {"tangles.variance": chores.tangles.variance, "tangles.due": chores.tangles.due}
    arrays |= prefixed("tracker", chores.tracker.arrays())
    for output, polish in chores.solver.polishes.items():
        for name in ("information", "centre", "strengths", "least_strengths", "noise"):
            arrays.update(flatten(f"polish.{output}.{name}", getattr(polish, name)))
    return arrays


def restore(chores: Chores, others: Arrays, saved: Arrays) -> None:
    """Fill a new learner's arrays, which are useless after an error."""
    memory, passes = chores.memory, chores.work.value.passes
    pass_every, places = int(memory.clock["pass_every"][0]), memory.kalman.places.copy()
    copy_arrays(saved, {"clock": memory.clock})
    require(0 <= memory.clock["stored"][0] <= len(memory.store.bucket), "clock")
    copy_arrays(saved, named_arrays(chores, others))
    _require_sound(memory, pass_every, places)
    require((chores.tangles.variance >= 0).all(), "tangles.variance")
    require(all(polish.is_sound() for polish in chores.solver.polishes.values()), "polish")
    memory.dirty[UNPUBLISHED], passes.weights[:] = False, memory.surface.visits + EMPTY_WEIGHT
    cells = memory.dirty[UNSMOOTHED].nonzero()[0]
    passes.cells[UNSMOOTHED, : len(cells)], passes.counts[UNSMOOTHED] = cells, len(cells)


def _require_sound(memory: Memory, pass_every: int, places: Records) -> None:
    """`pass_every` and `places` are what the spec makes them."""
    clock = memory.clock[0]
    require(clock["pass_every"] == pass_every, "clock")
    require(np.array_equal(memory.kalman.places, places), "kalman.places")
    seen, stamps = clock["seen"], memory.stamps[: max(clock["held"], 0)]
    require(0 <= seen < MAX_SEEN and 0 <= clock["held"] < HELD_ROWS, "clock")
    require(max(clock["chores_due"] - seen, 1) <= HELD_ROWS - clock["held"], "clock")
    require((np.diff(np.r_[0, stamps, seen + 1]) > 0).all(), "stamps")
    require(np.isin(memory.kalman.tracks["pending"], np.arange(MAX_PENDING)).all(), "kalman.tracks")
    require(((memory.store.bucket >= 0) & (memory.store.bucket < BUCKETS)).all(), "store.bucket")
    sizes = [memory.levels[name] for name in ("count", "variance", "noise", "usual_step", "power")]
    sizes += [memory.held.weight, memory.surface.visits, memory.moments.diagonal(), memory.changes.redundancy - 1]
    require(all((array >= 0).all() for array in sizes) and (memory.levels["correlation"] > 0).all(), "statistics")
