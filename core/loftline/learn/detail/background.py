"""Large passes, which run on the pool while their model goes on learning.

Such a pass works on a copy of the cells that it reaches. When the next one is due, its *correction*, the smooth copy
less the rough one, is added to the coefficients that ADAM has meanwhile moved on. That moment is a count of samples,
so what is learnt does not depend on how quick the pool was.
"""

from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from loftline import dab
from loftline.arrays import Floats, Ints
from loftline.jit import kernel
from loftline.learn import tuning
from loftline.learn.detail.level import Detail, smooth
from loftline.learn.detail.passes import CHANGED, COST, VERTICES, Passes, mark_unpublished
from loftline.learn.detail.roughness import block_of, penalise

GATHER, SCATTER, DIFFERENCE, ADD = range(4)


class Correction(NamedTuple):
    vertices: Ints
    local: Floats  # for the cells around those, one after another
    reduced: Floats  # the vertices' new B-spline coefficients


class Background:
    def __init__(self, detail: Detail, smoother: dab.Smoother) -> None:
        self._detail, self._smoother, cells = detail, smoother, detail.cells
        # With a GPU chosen, even a small pass goes there, and the learner waits for it.
        self.most_inline = 0 if smoother.backend == "cuda" else tuning.LARGE_PASS_COEFFICIENTS
        # The pool's own arrays. The system backs only the pages that a pass touches.
        self._local, self._reduced = np.zeros(len(cells.local)), np.zeros(len(cells.reduced))
        count = len(cells.visits.weight)
        self._weights, self._cells, self._seen = np.zeros(count), np.zeros(count, np.int64), np.zeros(count, np.bool_)
        self._indices = np.zeros(len(cells.reduced), np.int64)
        self._correction: Correction | None = None
        self._job: Future[None] | None = None

    @property
    def busy(self) -> bool:
        return self._correction is not None

    def next_pass(self) -> None:
        """Called when one is due, and the loop could not run it: a correction is due, or the pass is planned."""
        if self.busy:
            self.fold()
            if _smooth(self._detail, self.most_inline):
                return
        passes, cells = self._detail.passes, self._detail.cells
        changed, vertices = passes.changed[: passes.counts[CHANGED]], passes.vertices[: passes.counts[VERTICES]]
        passes.counts[CHANGED] = 0
        if passes.counts[COST] > tuning.LARGE_PASS_COEFFICIENTS:
            self._start(changed.copy(), passes.amounts[: len(changed)].copy(), vertices.copy())
            return
        penalise(passes.plan, passes.stiffness, changed, passes.amounts, cells.local)
        self._smoother.run(passes.plan, cells.local, passes.weights, vertices, cells.reduced, True)
        _mark_unpublished(passes, vertices)

    def _start(self, changed: Ints, amounts: Floats, vertices: Ints) -> None:
        passes, plan = self._detail.passes, self._detail.passes.plan
        reached, indices = self._reach(vertices)
        self._correction = correction = self._room(vertices, reached, indices)
        _move(plan, reached, self._detail.cells.local, correction.local, GATHER)
        self._weights[reached] = passes.weights[reached]

        def job() -> None:
            _move(plan, reached, self._local, correction.local, SCATTER)
            penalise(plan, passes.stiffness, changed, amounts, self._local)
            self._smoother.run(plan, self._local, self._weights, vertices, self._reduced, True)
            _move(plan, reached, self._local, correction.local, DIFFERENCE)
            correction.reduced[:] = self._reduced[indices]

        self._job = self._smoother.start(job)

    def fold(self) -> None:
        """Wait for the pass in flight, if there is one, and add its correction."""
        if self.busy:
            correction, detail, self._correction = self.correction(), self._detail, None
            reached, indices = self._reach(correction.vertices)
            _move(detail.passes.plan, reached, detail.cells.local, correction.local, ADD)
            detail.cells.reduced[indices] = correction.reduced
            _mark_unpublished(detail.passes, correction.vertices)

    def correction(self) -> Correction:
        """That of the pass in flight, once it has ended. It is empty if there is none."""
        if self._job is not None:
            self._job.result()
            self._job = None
        return self._correction or Correction(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    def expect(self, vertices: Ints) -> None:
        """Make room for a saved correction of these distinct vertices, which the caller fills in."""
        self._correction = self._room(vertices, *self._reach(vertices)) if len(vertices) else None

    def warm_up(self) -> None:
        """Load the kernels, by a pass over one vertex."""
        self.fold()
        self._start(np.zeros(0, np.int64), self._detail.passes.amounts[:0], np.zeros(1, np.int64))
        self.fold()
        _smooth(self._detail, tuning.LARGE_PASS_COEFFICIENTS)

    def _reach(self, vertices: Ints) -> tuple[Ints, Ints]:
        """The cells around these vertices, and the B-spline coefficients that they own."""
        plan = self._detail.passes.plan
        cells = self._cells[: dab.cells_of_vertices(plan, vertices, self._seen, self._cells)]
        return cells, self._indices[: dab.coefficients_of_vertices(plan, vertices, self._indices)]

    def _room(self, vertices: Ints, reached: Ints, indices: Ints) -> Correction:
        plan = self._detail.passes.plan
        size = plan.splines["block"][plan.spline_of_cell[reached]].sum()
        return Correction(vertices, np.empty(size), np.empty(len(indices)))


@kernel
def _move(plan: dab.Plan, cells: Ints, local: Floats, packed: Floats, how: int) -> None:
    end = 0
    for cell in cells:
        start, stop = block_of(plan, cell)
        block, own, end = local[start:stop], packed[end:], end + stop - start
        for j in range(len(block)):
            if how == GATHER:
                own[j] = block[j]
            elif how == SCATTER:
                block[j] = own[j]
            elif how == DIFFERENCE:
                own[j] = block[j] - own[j]
            else:
                block[j] += own[j]


@kernel
def _smooth(detail: Detail, most_inline: int) -> bool:
    return smooth(detail, most_inline)


@kernel
def _mark_unpublished(passes: Passes, vertices: Ints) -> None:
    mark_unpublished(passes, vertices)
