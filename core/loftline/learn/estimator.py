"""Both levels between the loop's calls: their solves and large passes, and what a fault does to them."""

from functools import partial

import numpy as np

from loftline import dab
from loftline.arrays import Floats
from loftline.jit import EntryPoint, brief, kernel
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.coarse.kalman import vector_span
from loftline.learn.coarse.solver import Solver
from loftline.learn.detail.background import Background
from loftline.learn.detail.collinearity import Collinearity
from loftline.learn.detail.level import discount, set_coefficients, weigh_cells
from loftline.learn.detail.shrinkage import adapt
from loftline.learn.faults.mirror import mirror, mirrored_terms, opposite_cells
from loftline.learn.hold import HELD, RELEASED, drop_released
from loftline.learn.levels import is_bare
from loftline.learn.noise.excitation import ExcitationMonitor
from loftline.learn.noise.residuals import noise_correlation
from loftline.learn.samples import forget
from loftline.learn.served import STALE, show
from loftline.learn.state import Work
from loftline.learn.visits import reflect
from loftline.packed import Packed, unpack


class Estimator:
    def __init__(
        self, basis: CoarseBasis, work: Packed[Work], monitor: ExcitationMonitor, smoother: dab.Smoother
    ) -> None:
        self.basis, self._packed, self._work, self._monitor = basis, work, work.value, monitor
        levels, hold = work.value.levels, work.value.hold
        scales = partial(_scales, work.value, monitor)  # a method would keep a dropped learner alive, in a cycle
        self.solver = Solver(basis.layout, levels.coarse, hold.rows.samples, scales, basis.bare)
        self.passes = Background(levels.detail, smoother)
        self.collinearity = Collinearity(basis, work.value.statistics, work.value.store, hold, monitor)

    def heads(self, parameters: Floats) -> Floats:
        """Each output's constant and slopes, with these as the coarse levels' parameters."""
        heads, kalman = np.zeros(self._work.served.affine.shape), self._work.levels.coarse.kalman
        for output, equations in enumerate(self.solver.equations):
            heads[output, : equations.head] = parameters[vector_span(kalman, output)][: equations.head]
        return heads

    def slopes(self) -> Floats:
        """By output and scaled input, with the gains in."""
        heads, slopes = self.heads(self._work.levels.coarse.kalman.mean), self._work.faults.gains.copy()
        for output, named in enumerate(self.basis.fine.spec.slopes):
            slopes[output, named] *= heads[output, 1 : 1 + len(named)]
        return slopes

    def commit(self) -> None:
        """Add the released samples to the normal equations, for good."""
        hold, in_use = self._work.hold, self._work.levels.detail.shrinkage.outputs["use"] > tuning.FULL_USE
        for output, follow in enumerate(in_use.tolist()):
            self.solver.add(output, hold.rows.samples, int(hold.counts[RELEASED]))
            self.solver.add_corrections(output, follow)

    def keep_up(self, stale: list[int], effort: float, may_solve: bool) -> None:
        """After `commit`. The `stale` outputs' equations have changed by more than samples."""
        _drop_released(self._packed)
        renewed = self.solver.keep_up(self._monitor.learnt, int(self._work.hold.counts[HELD]), stale, effort, may_solve)
        self.follow_solves(renewed)

    def follow_solves(self, renewed: bool) -> None:
        """A version's mean must be no older than its covariance."""
        _follow_solves(self._packed, renewed)
        self.collinearity.keep_up()

    def mirror(self, output: int, control: int, least: float) -> bool:
        """Mirror an output's splines in this control, if that moves them by a mean square above `least`."""
        fine, coarse, detail = self.basis.fine, self.basis.layout, self._work.levels.detail
        if not (terms := list(mirrored_terms(fine, output, control))):
            return False
        self.passes.fold()
        equations, mean = self.solver.equations[output], self._mean(output)
        matrix, head = np.eye(len(mean)), equations.head
        matrix[head:, head:] = mirror(coarse, output, control, matrix[head:, head:])
        local = mirror(fine, output, control, old := detail.cells.reduced[fine.spans[output]])
        shift, (gram, _, totals) = matrix @ mean - mean, equations.information
        if shift @ gram @ shift / max(totals[0], 1) + np.mean((local - old) ** 2) < least:
            return False
        equations.transform(mean, matrix)
        self.solver.set_mean(output, mean + shift)
        set_coefficients(detail, output, local)
        for placed, k in terms:
            reflect(detail.cells.visits, placed, k, opposite_cells(placed.term.axes[k], fine.neutral[control]))
        weigh_cells(detail)
        self._work.served.prolonged[output] = STALE
        forget(self._work.store, output)
        return True

    def inflate(self, output: int, variance: float) -> None:
        """The output has changed its shape by this variance, so that its old samples count for less."""
        work, noise = self._work, self._work.statistics["noise"][output]
        shared = tuning.SHARED_ERROR_S * work.clock["rate"].item()
        discount(work.levels.detail, output, noise / (noise + shared * variance))
        forget(work.store, output)
        if unit := work.levels.coarse.kalman.tracks["unit"][output]:
            self.solver.equations[output].inflate(self._mean(output), variance, unit)

    def _mean(self, output: int) -> Floats:
        kalman = self._work.levels.coarse.kalman
        return kalman.mean[vector_span(kalman, output)].copy()


def _scales(work: Work, monitor: ExcitationMonitor, output: int) -> tuple[float, float, float]:
    statistics = work.statistics[output]
    correlation = min(noise_correlation(statistics), 1 + statistics["count"] / tuning.LEAST_INDEPENDENT_SAMPLES)
    predicted = tuning.PREDICTION_SHARE * work.faults.usual_steps[output]
    coarse, fine = work.levels.coarse.probe.design.outputs[output], work.levels.detail.design.outputs[output]
    if not (coarse["cells"] and coarse["size"] < fine["size"]):
        predicted = min(predicted, tuning.MODEL_ERROR**2 * statistics["variance"])
    return monitor.amplitude(output), correlation, predicted


@EntryPoint
@brief
@kernel
def _drop_released(packed: Packed[Work]) -> None:
    drop_released(unpack(packed).hold)


@EntryPoint
@brief
@kernel
def _follow_solves(packed: Packed[Work], renewed: bool) -> None:
    work = unpack(packed)
    kalman, detail = work.levels.coarse.kalman, work.levels.detail
    show(work.served, kalman, work.clock[0].seen, renewed)
    for output in range(len(work.statistics)):
        slopes = kalman.mean[kalman.places[output].vector + 1 :]
        setting = work.statistics[output], kalman.tracks[output].correlation, is_bare(work.levels, output)
        adapt(detail.shrinkage, detail.design, output, slopes, *setting)
