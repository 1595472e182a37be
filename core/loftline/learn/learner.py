"""The driver of one model's compiled loop: it runs the chores and large passes that the loop hands back."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loftline import dab
from loftline.arrays import Floats, Ints
from loftline.basis.design import Design
from loftline.basis.layout import Layout
from loftline.learn import persistence
from loftline.learn.budget import polished_sizes
from loftline.learn.chores import Chores
from loftline.learn.engine import FINISHED, LARGE_PASS, advance, take_passed
from loftline.learn.gate import Gate
from loftline.learn.levels import UNSCREENED
from loftline.learn.mirror import mirror_matrix
from loftline.learn.served import served_affine
from loftline.learn.state import SUDDEN, VERTICES, Work, new_memory, new_passes, new_scratch
from loftline.learn.trust import Spare, Trust
from loftline.optimum.blas_threads import one_blas_thread
from loftline.optimum.setting import nominal_parameters
from loftline.packed import Packed
from loftline.saved import Arrays, flatten

if TYPE_CHECKING:
    from loftline.fit import Fitted

INLINE_COEFFICIENTS = 1 << 16  # a smaller pass runs inside the loop: handing it to the pool would cost more
SMALL_MODEL = 4096  # coefficients, below which a version copies them all
# An opening sample is a spike if it is this many times further from the median than this quantile of them is.
HINDSIGHT_SPIKE, HINDSIGHT_QUANTILE = 10.0, 0.6


class Change(NamedTuple):
    row: int
    outputs: list[int]
    sudden: bool


class Learner:
    def __init__(self, layout: Layout, design: Design, smoother: dab.Smoother) -> None:
        self._layout, self._design, self._smoother = layout, design, smoother
        self._scratch = new_scratch(layout, design, polished_sizes(layout))
        largest = max((placed.term.block for placed in layout.terms), default=1)
        self._inline_vertices = 0 if smoother.backend == "cuda" else INLINE_COEFFICIENTS // largest
        self._changed = np.empty(layout.size, np.int64)
        self._spare: Spare = []
        self.affine = np.zeros((len(layout.spec.outputs), 1 + len(layout.spec.inputs)))
        self._opening = np.zeros((UNSCREENED, len(layout.spec.inputs) + len(layout.spec.outputs)))
        self._begin()

    def _begin(self) -> None:
        layout, design = self._layout, self._design
        memory = new_memory(layout, design, polished_sizes(layout))
        for output, slopes in enumerate(layout.spec.slopes):
            memory.surface.affine[output, : 1 + len(slopes)] = nominal_parameters(layout, output, 1 + len(slopes))
        self._passes = new_passes(layout)
        self._chores = Chores(layout, Packed(Work(design, memory, self._passes, self._scratch)))
        self.surface, self._seen, self._due = memory.surface, memory.clock["seen"], memory.clock["chores_due"]
        self._chores.surveyor.survey()
        self._refresh()

    def _refresh(self) -> None:
        """Make ready to publish, after the state was set from outside the loop."""
        served_affine(self._design, self._chores.memory, self.affine)
        self.trust = Trust(self._design, self._chores.evidence(), self._spare)
        self._everything_changed = True

    def learn(self, gate: Gate, x: Floats, y: Floats, t: Floats, effort: float) -> list[Change]:
        """Takes checked, writable, C-ordered arrays."""
        if (seen := self._seen.item()) < UNSCREENED:
            opening = self._opening[seen : seen + len(x)]
            opening[:] = np.hstack([x[: len(opening)], y[: len(opening)]])
        return self._run(gate, x, y, t, effort)

    def _run(self, gate: Gate, x: Floats, y: Floats, t: Floats, effort: float) -> list[Change]:
        changes: list[Change] = []
        row = 0
        while True:
            state = self._chores.work, self._chores.solver.covariance, gate
            row, ending = advance(*state, x, y, t, row, effort, self._inline_vertices, self.affine)
            if ending & LARGE_PASS:
                surface, passes = self.surface, self._passes  # the chores may have begun again
                vertices, feed_back = passes.vertices[: passes.counts[VERTICES]], not ending & FINISHED
                self._smoother.run(passes.plan, surface.local, passes.weights, vertices, surface.reduced, feed_back)
            if ending & FINISHED:
                return changes
            if self._seen.item() >= self._due.item():
                with one_blas_thread:
                    if self._seen.item() == UNSCREENED:
                        self._drop_early_spikes(gate, effort)
                    found = self._chores.run(effort, t[row - 1])
                if self._due.item() - self._seen.item() > len(x) - row:  # or later chores of this call would replace it
                    self.trust = Trust(self._design, self._chores.evidence(), self._spare)
                changes += [Change(row - 1, outputs, kind == SUDDEN) for kind, outputs in found.items()]

    def _drop_early_spikes(self, gate: Gate, effort: float) -> None:
        """A spike among the first samples would set the scale for good, so start again without it."""
        x, y = np.hsplit(self._opening, [len(self._layout.spec.inputs)])
        away = np.abs(y - np.median(y, axis=0))
        sound = (away <= HINDSIGHT_SPIKE * np.quantile(away, HINDSIGHT_QUANTILE, axis=0)).all(axis=1)
        self._opening[:] = 0.0  # nothing stands out from that, so this happens once
        if sound.any() and not sound.all():
            x, y = x[sound], y[sound]
            self._begin()
            self._seen[0] = UNSCREENED - len(x)
            self._run(gate, x, y, np.zeros(len(x)), effort)

    def take_changed(self) -> Ints | None:
        """The B-spline coefficients that have changed since the last call, or None for any."""
        if self._everything_changed or self._layout.size <= SMALL_MODEL:
            self._everything_changed = False
            return None
        polished = self._chores.memory.status["polished_since"]
        changed = [self._changed[: take_passed(self._chores.work, self._changed)]]
        for output in polished.nonzero()[0]:
            span = self._layout.spans[output]
            changed.append(np.arange(span.start, span.stop))
            polished[output] = 0
        return np.concatenate(changed) if len(changed) > 1 else changed[0]

    def start_from(self, fitted: "Fitted") -> None:
        """Take on a batch fit. The learner must be new."""
        from loftline.learn.seeding import seed  # it loads the fit's kernels, which are of no use to a server

        seed(self._chores, fitted)
        self._refresh()

    def warm_up(self) -> None:
        """Run the kernels that only a change or a large pass would. This spoils what has been learnt.

        The last output must be small, with a spline in the first control.
        """
        self._chores.memory.status[0] = SUDDEN, 0, 0, 0
        self._chores.tracker.episodes["suspected"][0] = 0.0
        mirror_matrix(self._layout, len(self.affine) - 1, self._layout.spec.controls[0])
        self._chores.tracker.answer(0, 0.0)
        passes, surface = self._passes, self.surface
        self._smoother.run(passes.plan, surface.local, passes.weights, passes.vertices[:1], surface.reduced, False)

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole state by name. These are the live arrays, not copies."""
        return persistence.named_arrays(self._chores, self._own_arrays())

    def restore(self, saved: Arrays) -> None:
        """Take on the state that `arrays` gave. The learner must be new, and is useless after an error."""
        persistence.restore(self._chores, self._own_arrays(), saved)
        served_affine(self._design, self._chores.memory, self.affine)

    def _own_arrays(self) -> Arrays:
        return dict(flatten("doubts", self.trust.evidence.doubts), opening=self._opening)
