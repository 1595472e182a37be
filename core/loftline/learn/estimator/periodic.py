"""Both levels between the loop's calls: their solves and large passes, and what a fault does to them."""

import math

import numpy as np

from loftline import dab
from loftline.arrays import Floats, Ints
from loftline.jit import EntryPoint, brief, kernel
from loftline.learn import hold, rows, tuning
from loftline.learn.clock import restart_filters
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.coarse.solver import Solver
from loftline.learn.columns import span
from loftline.learn.detail.background import Background
from loftline.learn.detail.collinearity import Collinearity
from loftline.learn.detail.level import discount, set_coefficients, weigh_cells
from loftline.learn.detail.passes import CHANGED
from loftline.learn.detail.shrinkage import adapt
from loftline.learn.estimator.levels import NO_PASS
from loftline.learn.estimator.served import STALE, show
from loftline.learn.faults.mirror import mirror, mirrored_terms, opposite_cells
from loftline.learn.noise.excitation import ExcitationMonitor
from loftline.learn.samples import forget
from loftline.learn.state import Work
from loftline.learn.timing.state_skews import sensitivity
from loftline.learn.visits import reflect
from loftline.optimum.prior import AFFINE_VARIANCE
from loftline.packed import Packed, unpack
from loftline.saved import prefixed


class Estimator:
    def __init__(
        self, basis: CoarseBasis, work: Packed[Work], monitor: ExcitationMonitor, smoother: dab.Smoother
    ) -> None:
        self.basis, self.packed, self.work, self.monitor = basis, work, work.value, monitor
        levels, shape = work.value.levels, work.value.changes.gains.shape
        self.solver = Solver(basis.layout, levels.coarse, work.value.rows, monitor.amplitude)
        self.passes = Background(levels.detail, smoother)
        self._collinearity = Collinearity(basis, work.value.scales, work.value.store, work.value.hold, monitor)
        # By output and scaled input, at a gain of 1: the mean slope where the flight has been, and its variance; and
        # the residual's deviation over that of the input's own motion, net of the other inputs and net of the splines.
        self.slopes, self.slope_variance, self.noise_to_motion, self.noise_to_unique = np.zeros((4, *shape))
        self.slope_by_lag = np.zeros(shape)  # the share of a command's slope that a second of its lag would change
        self._has_splines = np.array([[bool(terms)] for terms in basis.fine.spec.terms])
        self._named = np.zeros(shape, np.bool_)
        for output, named in enumerate(basis.fine.spec.slopes):
            self._named[output, named] = True

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"slopes": self.slopes, "slope_variance": self.slope_variance, "noise_to_motion": self.noise_to_motion}
        passes = self.work.levels.detail.passes
        own["noise_to_unique"], own["changed"] = self.noise_to_unique, passes.changed[: passes.counts[CHANGED]]
        own["slope_by_lag"] = self.slope_by_lag
        own |= {"collinearity": self._collinearity.variance, "collinearity_due": self._collinearity.due}
        return (
            own | prefixed("solver", self.solver.arrays()) | prefixed("correction", self.passes.correction()._asdict())
        )

    @property
    def learnt(self) -> float:
        return self.monitor.learnt

    @property
    def most_inline(self) -> int:
        """The coefficients of the largest pass that the loop may run itself."""
        return NO_PASS if self.passes.busy else self.passes.most_inline

    @property
    def least_samples(self) -> float:
        """Before which its errors could pass for any change."""
        return tuning.BARE_START_SAMPLES[1] if self.basis.bare else tuning.LEAST_SAMPLES

    def next_pass(self) -> None:
        """When the loop has handed one back."""
        self.passes.next_pass()

    def heads(self, parameters: Floats) -> Floats:
        """Each output's constant and slopes, with these as the parameters."""
        heads, places = np.zeros(self.work.served.affine.shape), self.work.levels.coarse.kalman.places
        for output, (start, equations) in enumerate(zip(places["vector"].tolist(), self.solver.equations, strict=True)):
            heads[output, : equations.head] = parameters[start : start + equations.head]
        return heads

    def gains(self) -> Floats:
        """By output and input, as they are estimated now."""
        gains, design = self.work.changes.gains.copy(), self.work.levels.detail.design
        for output, place in enumerate(self.work.levels.coarse.kalman.places):
            further = self.solver.means[output][span(place, "gains", "rates")]
            gains[output, design.controls[output, : len(further)]] += further
        return gains

    def shares(self) -> Floats:
        """Of all that is known about each input's effect, the share that comes from each output."""
        information = (self.slopes / (self.noise_to_motion + 1e-100)) ** 2 + 1e-30 * self._named
        return np.asarray(information / (information.sum(axis=0) + 1e-300))

    def mean_gains(self, by_output: Floats, controls: Ints) -> Floats:
        """Of a table by output and these controls, by how much each control matters to each output."""
        return np.asarray((by_output * self.shares()[:, controls]).sum(axis=0))

    def worst_bias(self) -> Floats:
        """That feedback or noise could give each mean slope, as a straight line through the flight would have it."""
        return _worst_bias(self.noise_to_motion, self.slopes * self.work.changes.gains)

    def worst_served_bias(self) -> Floats:
        """The same of the splines. In a limit cycle they can imitate most of a control's motion, however large."""
        ratio = np.maximum(self.noise_to_motion, tuning.IMITATION * self.noise_to_unique * self._has_splines)
        return _worst_bias(ratio, self.slopes * self.work.changes.gains)

    def measure_slopes(self) -> None:
        coarse, spec = self.work.levels.coarse, self.basis.fine.spec
        for output, (equations, named) in enumerate(zip(self.solver.equations, spec.slopes, strict=True)):
            own, widest = equations.basis, AFFINE_VARIANCE * self.monitor.amplitude(output) ** 2
            means = coarse.slope_rows[named, coarse.kalman.places["vector"][output] :][:, own]
            means = means / means[:, :1] if means[:, 0].all() else np.eye(len(named), own.stop, 1)
            means[:, 0] = 0.0
            influence = means @ self.solver.matrix(output)[own]
            variance = (influence[:, own] * means).sum(axis=1)
            self.noise_to_unique[output, named] = equations.noise_to_unique_motion(influence)
            if len(lags := np.r_[span(coarse.kalman.places[output], "lags", "slews")]):
                rows = np.flatnonzero(np.isin(named, spec.controls))
                by_lag = influence[rows, lags] / (np.abs(self.solver.matrix(output)[lags, lags]) + 1e-300)
                self.slope_by_lag[output, np.array(named)[rows]] = np.abs(by_lag)
            self.slopes[output, named] = means @ self.solver.means[output][own]
            self.slope_variance[output, named] = np.where(variance > 0, np.minimum(variance, widest), widest)
            self.noise_to_motion[output, named] = equations.noise_to_motion(self.solver.held(output))

    def skew_sensitivity(self, output: int) -> Floats:
        """See `timing.state_skews`. Gradient steps leave no sums of the basis to go by."""
        spec, solver, equations = self.basis.fine.spec, self.solver, self.solver.equations[output]
        slopes = self.slopes[output, spec.slopes[output]] * ~np.isin(spec.slopes[output], spec.controls)
        if np.count_nonzero(slopes) < 2 or self.work.levels.coarse.kalman.tracks["stepped"][output]:
            return np.zeros(len(equations.centre))
        return sensitivity(
            equations.sums[:-1, :-1], equations.by_rates, solver.matrix(output), solver.means[output], slopes
        )

    def review(self, seconds: float, undone: Floats) -> None:
        """So long after the last. `undone` is what `NoiseModel.measure_inputs` returns."""
        self.work.levels.coarse.slope_rows[:] *= math.exp(-seconds / tuning.MOTION_MEMORY_S)
        for output, named in enumerate(self.basis.fine.spec.slopes if self.basis.fine.spec.instruments else ()):
            self.solver.equations[output].undone[:] = undone[output, named]
        self._start_steps()

    def _start_steps(self) -> None:
        """See `coarse.level.step`. Beside a detail that is alone, the slopes take those steps after a head start."""
        work, spec = self.work, self.basis.fine.spec
        if not self.basis.fine.terms:
            return
        for output in np.flatnonzero(work.scales["count"] >= tuning.HEAD_START_SAMPLES).tolist():
            track, equations = work.levels.coarse.kalman.tracks[output], self.solver.equations[output]
            own = np.r_[0, 1 + np.array(spec.slopes[output])]
            sums = work.excitation.moments[np.ix_(own, own)] * work.scales["count"][output] / self.learnt
            ridge = work.scales["noise"][output] / (AFFINE_VARIANCE * self.monitor.amplitude(output) ** 2 + 1e-300)
            work.levels.coarse.metric[output, : len(own), : len(own)] = np.linalg.inv(
                sums + (ridge + 1e-9 * sums[0, 0]) * np.eye(len(own))
            )
            if self.basis.bare and spec.terms[output] and not track["stepped"]:
                work.levels.coarse.aside[output] = 0.0
                self.solver.commit(work.rows.filled.item(), work.clock["rate"].item(), fading=False)
                equations.settle(equations.basis, self.solver.means[output])
                track["stepped"], track["weight"] = 1, 0.0
                restart_filters(work.clock[0])

    def further_variances(self) -> tuple[Floats, Floats]:
        """What `levels.variance` leaves out, by output and input: of a scaled slope, and as a share of a derivative."""
        return self._collinearity.variance, (tuning.BARE_START_SAMPLES[0] * self._unconverged()) ** 2

    def worst_start_error(self) -> Floats:
        """By output, as a column: the most that the start has left of any coefficient's error, as a share of it."""
        return tuning.BARE_START_SAMPLES[1] * self._unconverged()

    def _unconverged(self) -> Floats:
        """1 over the samples of an output that has only gradient steps, whose covariance knows nothing of their lag."""
        stepped = self.work.levels.coarse.kalman.tracks["stepped"]
        return np.asarray(stepped / np.maximum(self.work.scales["count"], 1))[:, None]

    def ripe_rows(self) -> int:
        """How many of the held rows have waited long enough."""
        clock, blocks = self.work.clock[0], rows.held(self.work.rows).blocks
        wait = min(tuning.HOLD_S * clock["rate"], tuning.HOLD_SHARE * clock["seen"])
        return max(
            int(np.searchsorted(blocks["seen"], clock["seen"] - wait, "right")),
            len(blocks) - tuning.MOST_HELD_BLOCKS // 2,
        )

    def follow_solves(self, renewed: bool) -> None:
        """A version's mean must be no older than its covariance."""
        _follow_solves(self.packed, renewed)
        self._collinearity.keep_up()

    def mirror(self, output: int, control: int) -> None:
        """Mirror an output's splines in this control."""
        fine, detail, equations = self.basis.fine, self.work.levels.detail, self.solver.equations[output]
        self.passes.fold()
        matrix, head = np.eye(equations.prior.size), equations.head
        matrix[head:, head:] = mirror(self.basis.layout, output, control, matrix[head:, head:])
        equations.transform(matrix)
        self.solver.set_mean(output, matrix @ self.solver.means[output][equations.basis], equations.basis)
        set_coefficients(detail, output, mirror(fine, output, control, detail.cells.reduced[fine.spans[output]]))
        for placed, k in mirrored_terms(fine, output, control):
            reflect(detail.cells.visits, placed, k, opposite_cells(placed.term.axes[k], fine.neutral[control]))
        weigh_cells(detail)
        self.work.served.prolonged[output] = STALE
        forget(self.work.store, output)

    def warm_up(self) -> None:
        """See `Learner.warm_up`."""
        self.mirror(len(self.slopes) - 1, self.basis.fine.spec.controls[0])
        self.passes.warm_up()

    def clear_sums(self) -> None:
        """The samples are about to be summed again."""
        rows.clear(self.work.rows)
        self.work.levels.coarse.slope_rows[:] = 0.0
        for equations in self.solver.equations:
            equations.clear()

    def start_again(self, output: int) -> None:
        self.solver.set_mean(output, self.solver.equations[output].centre)
        self.solver.equations[output].strengths[:] = self.work.levels.coarse.kalman.tracks["stepped"][output] = 0
        self.work.levels.coarse.aside[output : output + 1] = 0.0
        forget(self.work.store, output)
        hold.forget(self.work.hold, output)
        self.passes.fold()
        detail, own = self.work.levels.detail, self.basis.fine.spans[output]
        if detail.cells.reduced[own].any():
            set_coefficients(detail, output, np.zeros(own.stop - own.start))
            self.work.served.prolonged[output] = STALE

    def inflate(self, output: int, variance: float) -> None:
        """The output has changed its shape by this variance, so that its old samples count for less."""
        work, noise = self.work, self.work.scales["noise"][output]
        kept = noise / (noise + tuning.SHARED_ERROR_S * work.clock["rate"].item() * variance)
        discount(work.levels.detail, output, kept)
        forget(work.store, output)
        self.solver.equations[output].inflate(self.solver.means[output], variance)


def _worst_bias(ratio: Floats, slopes: Floats) -> Floats:
    """With r for the ratio of noise to motion, it is r² / G for a slope G, or r / 2 if G is small."""
    return np.asarray((ratio / (np.hypot(slopes, ratio) + 1e-300)) ** 2 * np.hypot(slopes, ratio / 2))


@EntryPoint
@brief
@kernel
def _follow_solves(packed: Packed[Work], renewed: bool) -> None:
    work = unpack(packed)
    kalman, detail = work.levels.coarse.kalman, work.levels.detail
    show(work.served, work.levels, work.clock[0].seen, renewed)
    for output in range(len(work.scales)):
        slopes = kalman.mean[kalman.places[output].vector + 1 :]
        adapt(detail.shrinkage, detail.design, output, slopes, work.scales[output])
