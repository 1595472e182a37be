"""The driver of one model's compiled loop: it runs the periodic updates and large passes that the loop hands back."""

from typing import NamedTuple

import numpy as np

from loftline import dab
from loftline.arrays import Floats, Ints
from loftline.basis.design import Design
from loftline.basis.layout import Layout
from loftline.learn import persistence, tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.evidence import gather
from loftline.learn.faults.watch import SUDDEN
from loftline.learn.knowledge import Knowledge
from loftline.learn.loop import FINISHED, NO_PASS, PASS_DUE, advance, serve
from loftline.learn.noise.gate import Gate
from loftline.learn.rebuild import rebuild
from loftline.learn.served import ALL
from loftline.learn.uncertainty import Rooms, Uncertainty
from loftline.learn.updates import Updates
from loftline.optimum.blas_threads import one_blas_thread
from loftline.saved import Arrays


class Change(NamedTuple):
    row: int
    outputs: list[int]
    sudden: bool


class Learner:
    def __init__(self, layout: Layout, design: Design, smoother: dab.Smoother) -> None:
        self._basis, self._design, self._smoother = CoarseBasis(layout), design, smoother
        self._opening = np.zeros((tuning.UNSCREENED_SAMPLES, len(layout.spec.inputs) + len(layout.spec.outputs)))
        self._begin()

    def _begin(self) -> None:
        self._updates = Updates(self._basis, self._design, self._smoother)
        work = self._updates.work
        self._seen, self._due, self.gains = work.clock["seen"], work.clock["updates_due"], work.faults.gains
        self.coefficients, self.affine = work.served.coefficients, work.served.affine
        self._rooms = Rooms(work.levels.coarse.probe.design, self._design)
        self._refresh()

    def _refresh(self) -> None:
        """Make ready to publish, after the state was set from outside the loop."""
        serve(self._updates.packed)
        self.uncertainty, self._changed = Uncertainty(gather(self._updates), self._rooms), ALL

    def learn(self, gate: Gate, x: Floats, y: Floats, t: Floats, effort: float) -> list[Change]:
        """Takes checked, writable, C-ordered arrays."""
        if (seen := self._seen.item()) < len(self._opening):
            opening = self._opening[seen : seen + len(x)]
            opening[:] = np.hstack([x[: len(opening)], y[: len(opening)]])
        changes = self._run(gate, x, y, t, effort)
        changed = serve(self._updates.packed)
        self._changed = changed if self._changed == 0 else ALL
        return changes

    def _run(self, gate: Gate, x: Floats, y: Floats, t: Floats, effort: float) -> list[Change]:
        changes: list[Change] = []
        row = 0
        while True:
            estimator = self._updates.estimator
            most_inline = NO_PASS if estimator.passes.busy else estimator.passes.most_inline
            row, ending = advance(
                self._updates.packed, estimator.solver.covariance, gate, x, y, t, row, effort, most_inline
            )
            if ending == FINISHED:
                return changes
            if ending == PASS_DUE:
                estimator.passes.next_pass()
            if self._seen.item() >= self._due.item():
                with one_blas_thread:
                    if self._seen.item() == len(self._opening):
                        self._drop_early_spikes(gate, effort, t[row - 1])
                    found = self._updates.run(effort, t[row - 1])
                if self._due.item() - self._seen.item() > len(x) - row:  # or a later update in this call replaces it
                    self.uncertainty = Uncertainty(gather(self._updates), self._rooms)
                changes += [Change(row - 1, outputs, kind == SUDDEN) for kind, outputs in found.items()]

    def _drop_early_spikes(self, gate: Gate, effort: float, now: float) -> None:
        """A spike among the first samples would set the scale for good, so start again without it."""
        x, y = np.hsplit(self._opening, [self.gains.shape[1]])
        sound = np.ones(len(y), np.bool_)
        for column in y.T:
            distinct = np.unique(column)  # a no-data value may fill most of the rows
            typical = distinct if len(distinct) > tuning.HINDSIGHT_VALUES else column
            spread = np.quantile(np.abs(typical - np.median(typical)), tuning.HINDSIGHT_QUANTILE)
            sound &= np.abs(column - np.median(typical)) <= tuning.HINDSIGHT_SPIKE * spread
        if sound.any() and not sound.all():
            x, y = x[sound], y[sound]
            self._opening[:] = 0.0  # nothing stands out from that, so this happens once
            self._begin()
            self._seen[0] = len(self._opening) - len(x)
            self._run(gate, x, y, np.full(len(x), now), effort)

    def take_changed(self) -> Ints | None:
        """The B-spline coefficients that have changed since the last call, or None for any."""
        count, self._changed = self._changed, 0
        return (
            None
            if count == ALL or len(self.coefficients) <= tuning.SMALL_MODEL
            else self._updates.work.served.changed[:count]
        )

    def start_from(self, knowledge: Knowledge) -> None:
        """Go on from a fit, or from what another algorithm has learnt. The learner must be new."""
        with one_blas_thread:
            rebuild(self._updates, knowledge)
        self._refresh()
        self.coefficients[:] = knowledge.coefficients  # to the last digit
        self.affine[:, 0] += knowledge.bias - self._updates.work.served.bias
        self._updates.work.served.bias[:] = knowledge.bias

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole state by name. Most are the live arrays, not copies."""
        return persistence.named_arrays(self._updates, self.uncertainty.evidence, self._opening)

    def restore(self, saved: Arrays) -> None:
        """Take on the state that `arrays` gave, in this release or another. The learner must be new."""
        knowledge = persistence.read_knowledge(self._basis.fine, saved)
        if persistence.resume(self._updates, self.uncertainty.evidence, self._opening, saved):
            serve(self._updates.packed)
            self.coefficients[:], self.affine[:] = knowledge.coefficients, saved["resume/affine"]
            self._updates.work.served.bias[:] = knowledge.bias
            return
        self._begin()
        self.start_from(knowledge)

    def warm_up(self) -> None:
        """Run the kernels that only a change, a large pass or an old file would. This spoils what has been learnt.

        The last output must have a spline in the first control.
        """
        updates, layout = self._updates, self._basis.fine
        updates.work.faults.status[0] = SUDDEN, 0, 0
        updates.tracker.episodes["suspected"][0] = 0.0
        updates.tracker.answer(0, 0.0)
        updates.estimator.mirror(len(self.affine) - 1, layout.spec.controls[0], 0.0)
        updates.estimator.passes.warm_up()
        Learner(layout, self._design, self._smoother).start_from(persistence.read_knowledge(layout, self.arrays()))
