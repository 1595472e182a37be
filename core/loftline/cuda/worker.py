"""The pool's GPU worker. A model lives on the host, so a pass sends its vertices over, packed, and takes them back."""

import threading
from collections.abc import Iterator

import numpy as np
from numpy import uint64

from loftline.arrays import Floats, Ints
from loftline.cuda.device import cupy, cupyx, require_gpu
from loftline.cuda.parts import ABSENT, KNOTS, LOCAL, REDUCED, WEIGHTS, headers, parts
from loftline.cuda.pass_kernels import WANT_REDUCED, WANT_TARGET
from loftline.cuda.passes import axis_key, run_pass, schedule_on_device
from loftline.dab.plan import COLUMNS, LOWER, ORDER, SHARED, Plan, new_scratch, plan_passes, vertex_count
from loftline.dab.vertices import project_vertices
from loftline.errors import LoftlineError
from loftline.jit import kernel
from loftline.spec import Axis

BATCH_COEFFICIENTS = 1 << 22  # bounds the pinned and device memory of a pass: 32 MiB a buffer
AGREEMENT = 1e-12  # with the CPU, relative to the largest coefficient

# All of an axis table that a packed vertex's schedule depends on. Splines that agree in these share one.
_PACKED_COLUMNS = np.isin(np.arange(COLUMNS), (ORDER, LOWER, SHARED))

Arrays = tuple[Floats, Floats, Floats]  # local, weights, reduced


class GpuWorker:
    """Thread-safe. Creating one compiles its kernels and checks them against the CPU's."""

    def __init__(self) -> None:
        require_gpu()
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._lock = threading.Lock()
        for continuity, in_shared in ((1, True), (2, True), (2, False)):  # one for each kernel
            self._check(continuity, in_shared)

    @staticmethod
    def batches(plan: Plan, vertices: Ints) -> Iterator[Ints]:
        """The vertices in ascending order, a bounded number of one spline's at a time."""
        ordered = np.sort(vertices)
        numbers, starts = np.unique(plan.spline_of_vertex[ordered], return_index=True)
        for number, own in zip(numbers, np.split(ordered, starts[1:]), strict=False):
            count = max(1, BATCH_COEFFICIENTS // int(plan.splines["block"][number]))
            yield from np.split(own, range(count, len(own), count))

    def run(self, plan: Plan, arrays: Arrays, batch: Ints, feed_back: bool, in_shared: bool = True) -> None:
        """Project one batch. The arrays change only after all of its results are back."""
        spline = plan.splines[plan.spline_of_vertex[batch[0]]]
        axes = spline["axes"][: spline["rank"]]
        rows, pieces = headers(axes, batch - spline["first_vertex"]), parts(axes)
        origins = rows[:, :ABSENT] + [spline["local_offset"], spline["first_cell"], spline["offset"]]
        absent = rows[:, ABSENT].copy()
        rows[:, :ABSENT] = np.arange(len(batch))[:, None] * [len(piece.offsets) for piece in pieces]
        knots, where = np.unique(rows[:, KNOTS:], return_inverse=True)
        rows[:, KNOTS:] = where.reshape(len(batch), -1)
        packed = [cupyx.zeros_pinned(len(batch) * len(piece.offsets)) for piece in pieces]

        def move(which: int, pack: bool) -> None:
            _move(arrays[which], origins[:, which].copy(), absent, *pieces[which], packed[which], pack)

        move(LOCAL, True)
        move(WEIGHTS, True)
        with self._lock, self._stream:
            schedule = schedule_on_device(axis_key(axes * _PACKED_COLUMNS), True)
            local, reduced = cupy.asarray(packed[LOCAL]), cupy.zeros(len(packed[REDUCED]))
            on_gpu = local, cupy.asarray(packed[WEIGHTS]), local, reduced
            wanted = WANT_REDUCED | (WANT_TARGET if feed_back else 0)
            run_pass(schedule, cupy.asarray(rows), plan.widths[knots], on_gpu, wanted, in_shared)
            reduced.get(out=packed[REDUCED])
            if feed_back:
                local.get(out=packed[LOCAL])
        move(REDUCED, False)
        if feed_back:
            move(LOCAL, False)

    def _check(self, continuity: int, in_shared: bool) -> None:
        axes = Axis(0, (0.0, 1.0, 2.5), 3, 1), Axis(1, (0.0, 0.7, 1.5, 2.0), 6, continuity)
        plan = plan_passes([(axes, 0, 0, 0)])
        vertices, weights = np.arange(vertex_count(plan)), np.array([1, 0, 2, 0, 0.5, 3])
        local = np.random.default_rng(0).normal(size=len(weights) * axes[0].order * axes[1].order)
        reduced = np.zeros(axes[0].size * axes[1].size)
        found = local.copy(), weights, reduced.copy()
        self.run(plan, found, vertices, True, in_shared)
        project_vertices(plan, local, weights, vertices, reduced, True, new_scratch(plan))
        error = np.abs(np.r_[found[LOCAL] - local, found[REDUCED] - reduced]).max() / np.abs(reduced).max()
        if not error <= AGREEMENT:
            raise LoftlineError(f"the GPU failed its start-up check: its pass differs from the CPU's by {error:.1e}")


@kernel
def _move(flat: Floats, origins: Ints, absent: Ints, offsets: Ints, needs: Ints, packed: Floats, pack: bool) -> None:
    """Copy one part of each vertex between a model's array and the packed one."""
    for vertex in range(len(origins)):
        for i in range(len(offsets)):
            if not needs[i] & absent[vertex]:
                home, slot = uint64(origins[vertex] + offsets[i]), uint64(vertex * len(offsets) + i)
                if pack:
                    packed[slot] = flat[home]
                else:
                    flat[home] = packed[slot]
