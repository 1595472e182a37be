"""Both levels between the loop's calls: their solves and large passes, and what a fault does to them."""

import numpy as np

from loftline import dab
from loftline.arrays import Floats
from loftline.jit import EntryPoint, brief, kernel
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.coarse.rows import held
from loftline.learn.coarse.solver import Solver
from loftline.learn.columns import span
from loftline.learn.detail.background import Background
from loftline.learn.detail.collinearity import Collinearity
from loftline.learn.detail.level import discount, set_coefficients, weigh_cells
from loftline.learn.detail.shrinkage import adapt
from loftline.learn.faults.mirror import mirror, mirrored_terms, opposite_cells
from loftline.learn.noise.excitation import ExcitationMonitor
from loftline.learn.noise.scales import set_noise
from loftline.learn.samples import forget
from loftline.learn.served import STALE, show
from loftline.learn.state import Work
from loftline.learn.visits import reflect
from loftline.optimum.prior import AFFINE_VARIANCE
from loftline.packed import Packed, unpack
from loftline.saved import prefixed


class Estimator:
    def __init__(
        self, basis: CoarseBasis, work: Packed[Work], monitor: ExcitationMonitor, smoother: dab.Smoother
    ) -> None:
        self.basis, self._packed, self._work, self._monitor = basis, work, work.value, monitor
        levels, shape = work.value.levels, work.value.changes.gains.shape
        self.solver = Solver(basis.layout, levels.coarse, work.value.rows, monitor.amplitude)
        self.passes = Background(levels.detail, smoother)
        self.collinearity = Collinearity(basis, work.value.scales, work.value.store, work.value.hold, monitor)
        # By output and scaled input, at a gain of 1: the mean slope where the flight has been, and its variance; and
        # the residual's deviation over that of the input's own motion.
        self.slopes, self.slope_variance, self.noise_to_motion = np.zeros((3, *shape))
        self._named = np.zeros(shape, np.bool_)
        for output, named in enumerate(basis.fine.spec.slopes):
            self._named[output, named] = True

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"slopes": self.slopes, "slope_variance": self.slope_variance, "noise_to_motion": self.noise_to_motion}
        own |= {"collinearity": self.collinearity.variance, "collinearity_due": self.collinearity.due}
        return (
            own | prefixed("solver", self.solver.arrays()) | prefixed("correction", self.passes.correction()._asdict())
        )

    @property
    def learnt(self) -> float:
        return self._monitor.learnt

    def heads(self, parameters: Floats) -> Floats:
        """Each output's constant and slopes, with these as the coarse levels' parameters."""
        heads, places = np.zeros(self._work.served.affine.shape), self._work.levels.coarse.kalman.places
        for output, (start, equations) in enumerate(zip(places["vector"].tolist(), self.solver.equations, strict=True)):
            heads[output, : equations.head] = parameters[start : start + equations.head]
        return heads

    def gains(self) -> Floats:
        """By output and input, as the coarse level has them now."""
        gains, design = self._work.changes.gains.copy(), self._work.levels.detail.design
        for output, place in enumerate(self._work.levels.coarse.kalman.places):
            further = self.solver.means[output][span(place, "gains", "rates")]
            gains[output, design.controls[output, : len(further)]] += further
        return gains

    def shares(self) -> Floats:
        """Of all that is known about each input's effect, the share that comes from each output."""
        information = (self.slopes / (self.noise_to_motion + 1e-100)) ** 2 + 1e-30 * self._named
        return np.asarray(information / (information.sum(axis=0) + 1e-300))

    def worst_bias(self) -> Floats:
        """With r for `noise_to_motion`, feedback or noise can bias a slope G by r² / G, or by r / 2 if G is small."""
        ratio = self.noise_to_motion
        slopes = self.slopes * self._work.changes.gains
        return np.asarray((ratio / (np.hypot(slopes, ratio) + 1e-300)) ** 2 * np.hypot(slopes, ratio / 2))

    def measure_slopes(self) -> None:
        coarse, spec = self._work.levels.coarse, self.basis.fine.spec
        for output, (equations, named) in enumerate(zip(self.solver.equations, spec.slopes, strict=True)):
            own, widest = equations.basis, AFFINE_VARIANCE * self._monitor.amplitude(output) ** 2
            rows = coarse.slope_rows[named, coarse.kalman.places["vector"][output] :][:, own]
            rows = rows / rows[:, :1] if rows[:, 0].all() else np.eye(len(named), own.stop, 1)
            rows[:, 0] = 0.0
            variance = (rows @ self.solver.matrix(output)[own, own] * rows).sum(axis=1)
            self.slopes[output, named] = rows @ self.solver.means[output][own]
            self.slope_variance[output, named] = np.where(variance > 0, np.minimum(variance, widest), widest)
            self.noise_to_motion[output, named] = equations.noise_to_motion(self.solver.held(output))

    def start_steps(self) -> None:
        """Beside a detail that is alone, the constant and slopes take gradient steps after a head start."""
        work, spec = self._work, self.basis.fine.spec
        if not self.basis.bare:
            return
        for output in np.flatnonzero(work.scales["count"] >= tuning.HEAD_START_SAMPLES).tolist():
            track, equations = work.levels.coarse.kalman.tracks[output], self.solver.equations[output]
            own = np.r_[0, 1 + np.array(spec.slopes[output])]
            sums = work.excitation.moments[np.ix_(own, own)] * work.scales["count"][output] / self.learnt
            ridge = work.scales["noise"][output] / (AFFINE_VARIANCE * self._monitor.amplitude(output) ** 2 + 1e-300)
            work.levels.coarse.metric[output, : len(own), : len(own)] = np.linalg.inv(
                sums + (ridge + 1e-9 * sums[0, 0]) * np.eye(len(own))
            )
            if spec.terms[output] and not track["stepped"]:
                self.solver.commit(work.rows.filled.item(), np.inf)
                equations.settle(equations.basis, self.solver.means[output])
                track["stepped"], track["weight"] = 1, 0.0
                work.clock["epoch"] += 1

    def unconverged(self) -> Floats:
        """By output: 1 over its samples if it has only gradient steps, whose covariance knows nothing of their lag."""
        stepped = self._work.levels.coarse.kalman.tracks["stepped"]
        return np.asarray(stepped / np.maximum(self._work.scales["count"], 1))

    def ripe_rows(self) -> int:
        """How many of the held rows have waited long enough."""
        clock, blocks = self._work.clock[0], held(self._work.rows).blocks
        wait = min(tuning.HOLD_S * clock["rate"], tuning.HOLD_SHARE * clock["seen"])
        return max(
            int(np.searchsorted(blocks["seen"], clock["seen"] - wait, "right")),
            len(blocks) - tuning.MOST_HELD_BLOCKS // 2,
        )

    def follow_solves(self, renewed: bool) -> None:
        """A version's mean must be no older than its covariance."""
        _follow_solves(self._packed, renewed)
        self.collinearity.keep_up()

    def mirror(self, output: int, control: int) -> None:
        """Mirror an output's splines in this control."""
        fine, detail, equations = self.basis.fine, self._work.levels.detail, self.solver.equations[output]
        self.passes.fold()
        matrix, head = np.eye(equations.prior.size), equations.head
        matrix[head:, head:] = mirror(self.basis.layout, output, control, matrix[head:, head:])
        equations.transform(matrix)
        self.solver.set_mean(output, matrix @ self.solver.means[output][equations.basis], equations.basis)
        set_coefficients(detail, output, mirror(fine, output, control, detail.cells.reduced[fine.spans[output]]))
        for placed, k in mirrored_terms(fine, output, control):
            reflect(detail.cells.visits, placed, k, opposite_cells(placed.term.axes[k], fine.neutral[control]))
        weigh_cells(detail)
        self._work.served.prolonged[output] = STALE
        forget(self._work.store, output)

    def forget_detail(self, output: int) -> None:
        self.passes.fold()
        detail, own = self._work.levels.detail, self.basis.fine.spans[output]
        if detail.cells.reduced[own].any():
            set_coefficients(detail, output, np.zeros(own.stop - own.start))
            self._work.served.prolonged[output] = STALE

    def inflate(self, output: int, variance: float) -> None:
        """The output has changed its shape by this variance, so that its old samples count for less."""
        work, noise = self._work, self._work.scales["noise"][output]
        kept = noise / (noise + tuning.SHARED_ERROR_S * work.clock["rate"].item() * variance)
        discount(work.levels.detail, output, kept)
        forget(work.store, output)
        if noise < (least := tuning.RESHAPED_NOISE**2 * variance):
            # A filter and weights made for so little noise would let the first misfit settle the new shape.
            work.whitening.sums[output] = work.whitening.weights[output] = work.whitening.coefficients[output] = 0.0
            set_noise(work.scales[output], least, 1.0)
        self.solver.equations[output].inflate(self.solver.means[output], variance)


@EntryPoint
@brief
@kernel
def _follow_solves(packed: Packed[Work], renewed: bool) -> None:
    work = unpack(packed)
    kalman, detail = work.levels.coarse.kalman, work.levels.detail
    show(work.served, kalman, work.clock[0].seen, renewed)
    for output in range(len(work.scales)):
        slopes = kalman.mean[kalman.places[output].vector + 1 :]
        adapt(detail.shrinkage, detail.design, output, slopes, work.scales[output])
