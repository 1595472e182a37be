"""The driver of one model's compiled loop: it runs the periodic updates and large passes that the loop hands back."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from loftline import dab
from loftline.arrays import Floats, Ints
from loftline.basis.design import Design
from loftline.learn import batch, health, opening, persistence, tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.columns import place_columns
from loftline.learn.estimator.levels import probe_maker
from loftline.learn.estimator.served import ALL
from loftline.learn.evidence import Evidence, gather
from loftline.learn.faults.actuators import unavailable
from loftline.learn.faults.findings import Finding
from loftline.learn.knowledge import Knowledge
from loftline.learn.loop import FINISHED, PASS_DUE, advance, serve
from loftline.learn.rebuild import rebuild
from loftline.learn.source import Source, new_source
from loftline.learn.uncertainty import Rooms, Uncertainty
from loftline.learn.updates import Updates
from loftline.optimum.blas_threads import one_blas_thread
from loftline.packed import Packed
from loftline.results import Health
from loftline.saved import Arrays


class Learner:
    def __init__(self, basis: CoarseBasis, design: Design, smoother: dab.Smoother) -> None:
        self._basis, self._design, self._smoother, self._places = basis, design, smoother, place_columns(basis)
        self._begin()

    def _begin(self) -> None:
        self._updates = Updates(self._basis, self._design, self._places, self._smoother)
        work = self._updates.work
        self._seen, self._due = work.clock["seen"], work.clock["updates_due"]
        self.coefficients, self.affine, self.gains = work.served.coefficients, work.served.affine, work.served.gains
        self._rooms = Rooms(self._design, probe_maker(work.levels))
        self._refresh()

    def _refresh(self, evidence: Evidence | None = None) -> None:
        """Make ready to publish, after the state was set from outside the loop."""
        serve(self._updates.packed)
        self._changed = ALL
        self._judge(evidence)

    def _judge(self, evidence: Evidence | None = None) -> None:
        updates, evidence = self._updates, evidence or gather(self._updates)
        estimator, failed = updates.estimator, unavailable(updates.work.actuators)
        found = estimator.gains(), evidence.gain_variance, estimator.shares(), updates.timing.found, failed
        describe: Callable[[], Health] = cache(partial(health.describe, self._basis.fine, *found))
        period = updates.work.clock["period"].item() or 1 / tuning.NOMINAL_RATE
        self.uncertainty = Uncertainty(evidence, self._rooms, failed, updates.timing.found.lags[0], period, describe)

    def learn(
        self, source: Packed[Source], x: Floats, y: Floats, t: Floats, effort: float
    ) -> list[tuple[int, Finding]]:
        """Takes checked, writable, C-ordered arrays. Returns what was found, after the row at which it was."""
        findings, updates, row = list[tuple[int, Finding]](), self._updates, 0
        while True:
            covariance, most_inline = updates.estimator.solver.covariance, updates.estimator.most_inline
            row, ending = advance(updates.packed, source, covariance, x, y, t, row, effort, most_inline)
            if ending == FINISHED:
                break
            if ending == PASS_DUE:
                updates.estimator.next_pass()
            if self._seen.item() >= self._due.item():
                with one_blas_thread:
                    findings += [(row - 1, finding) for finding in updates.run(source.value, effort)]
                    if opening.is_due(updates.work.opening):
                        batch.relearn_opening(updates, source, effort)
                updates.schedule_next()
                if self._due.item() - self._seen.item() > len(x) - row:  # or a later update in this call replaces it
                    self._judge()
        changed = serve(updates.packed)
        self._changed = changed if self._changed == 0 else ALL
        return findings

    def take_changed(self) -> Ints | None:
        """The B-spline coefficients that have changed since the last call, or None for any."""
        count, self._changed = self._changed, 0
        if count == ALL or len(self.coefficients) <= tuning.SMALL_MODEL:
            return None
        return self._updates.work.served.changed[:count]

    def start_from(self, knowledge: Knowledge) -> None:
        """Go on from a fit, or from what another algorithm has learnt. The learner must be new."""
        with one_blas_thread:
            rebuild(self._updates, knowledge)
        self._refresh()
        self.coefficients[:] = knowledge.coefficients  # to the last digit

    def fit_series(self, x: Floats, y: Floats, t: Floats) -> None:
        """After `start_from` a fit: solve again, with the noise and the timing of these rows."""
        with one_blas_thread:
            batch.fit_series(self._updates, Packed(new_source(self._basis.fine.spec, self._places, "")), x, y, t)
        self._refresh()

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole state by name. Most are the live arrays, not copies."""
        return persistence.named_arrays(self._updates, self.uncertainty.evidence)

    def restore(self, saved: Arrays) -> None:
        """Take on the state that `arrays` gave, in this release or another. The learner must be new."""
        knowledge, evidence = persistence.read_knowledge(self._basis.fine, saved), self.uncertainty.evidence
        if persistence.resume(self._updates, evidence, saved):
            self._refresh(evidence)
            self.coefficients[:] = knowledge.coefficients
        else:
            self._begin()
            self.start_from(knowledge)

    def warm_up(self) -> None:
        """Run the kernels that only a mirror, a large pass or an old file would. This spoils what has been learnt.

        The last output must have a spline in the first control.
        """
        layout = self._basis.fine
        self._updates.estimator.warm_up()
        Learner(self._basis, self._design, self._smoother).start_from(persistence.read_knowledge(layout, self.arrays()))
