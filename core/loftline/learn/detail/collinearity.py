"""How far an output's splines could trade one input's effect for another's, which its cells' own counts cannot tell.

Under curved feedback, a spline in the state imitates the control. The coarse level's covariance shows that, unless the
spec leaves it no splines. Then a small stand-in for the terms is given the stored inputs, and its posterior is used.
"""

from itertools import combinations

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.layout import Layout
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.hold import Hold, waiting
from loftline.learn.noise.excitation import ExcitationMonitor
from loftline.learn.samples import STORED, Store
from loftline.optimum.prior import AFFINE_VARIANCE

NUDGE = 1e-5  # in half ranges


class StandIn:
    """A constant, slopes, a row of bumps along each axis, and the products of inputs that share a term."""

    def __init__(self, layout: Layout, output: int) -> None:
        terms, self._named = layout.spec.terms[output], list(layout.spec.slopes[output])
        sizes = {axis.input: axis.size for axis in sorted((a for t in terms for a in t.axes), key=lambda a: a.size)}
        counts = {
            index: min(size, tuning.STAND_IN_BUMPS[0], tuning.STAND_IN_BUMPS[1] // len(sizes))
            for index, size in sizes.items()
        }
        self._axes = [index for index, count in counts.items() for _ in range(count)]
        self._centres = np.array([centre for count in counts.values() for centre in np.linspace(-1, 1, count)])
        self._widths = np.array([2 / (counts[index] - 1) for index in self._axes])
        members = (sorted([*term.multipliers, *(axis.input for axis in term.axes)]) for term in terms)
        pairs = list(dict.fromkeys(pair for inputs in members for pair in combinations(inputs, 2)))
        self._pairs = np.array(pairs[: tuning.STAND_IN_PRODUCTS], np.int64).reshape(-1, 2)

    def _features(self, z: Floats) -> Floats:
        """Scaled so that each one's coefficient has a standard normal prior."""
        bumps = np.exp(-0.5 * np.minimum(((z[:, self._axes] - self._centres) / self._widths) ** 2, 100.0))
        shapes = np.hstack([bumps, z[:, self._pairs].prod(axis=2)])
        constant = np.full((len(z), 1), tuning.STAND_IN_DEVIATIONS[0])
        return np.hstack(
            [constant, np.sqrt(AFFINE_VARIANCE) * z[:, self._named], tuning.STAND_IN_DEVIATIONS[1] * shapes]
        )

    def slope_variance(self, z: Floats, precisions: Floats) -> Floats:
        """By input, at a typical one of these scaled rows. Everything is in the output's amplitudes."""
        rows, points = self._features(z) * np.sqrt(precisions)[:, None], z[:: len(z) // tuning.STAND_IN_POINTS + 1]
        precision = rows.T @ rows
        precision[np.diag_indices_from(precision)] = precision.diagonal() * (1 + 1e-12) + 1
        nudged = points + NUDGE * np.eye(z.shape[1])[self._named, None]
        moved = self._features(nudged.reshape(-1, z.shape[1])).reshape(*nudged.shape[:2], -1)
        derivatives, variance = (moved - self._features(points)) / NUDGE, np.zeros(z.shape[1])
        variance[self._named] = np.median((derivatives @ np.linalg.inv(precision) * derivatives).sum(axis=2), axis=1)
        return variance.clip(0)


class Collinearity:
    def __init__(
        self, basis: CoarseBasis, statistics: Records, store: Store, hold: Hold, monitor: ExcitationMonitor
    ) -> None:
        self._layout, self._statistics, self._monitor = basis.fine, statistics, monitor
        self._store, self._hold = store, hold
        self._stand_ins = {
            output: StandIn(basis.fine, output)
            for output, terms in enumerate(basis.fine.spec.terms)
            if terms and basis.bare
        }
        self.variance = np.zeros(monitor.motion.separable.shape)  # by output and scaled input
        self.due = np.zeros(2)  # the samples learnt, or else the separable inputs, that call for a new solve

    def keep_up(self) -> None:
        separable, stored = self._monitor.motion.separable, int(self._store.counts[STORED])
        if not self._stand_ins or (learnt := self._monitor.learnt) < tuning.UNSCREENED_SAMPLES:
            return
        if learnt < self.due[0] and separable.sum() < self.due[1]:
            return
        stride = stored // tuning.STAND_IN_ROWS + 1
        old = self._store.samples.x[:stored:stride]
        new = self._hold.samples.x[waiting(self._hold)]
        z = (np.vstack([old, new]) - self._layout.centre) / self._layout.half_range
        weights = np.r_[[stride] * len(old), [1] * len(new)]
        for output, stand_in in self._stand_ins.items():
            statistics, scale = self._statistics[output], (self._monitor.amplitude(output) or 1.0) ** 2
            noise = max(statistics["noise"] * statistics["correlation"], tuning.MODEL_ERROR**2 * statistics["variance"])
            if len(z) and noise > 0:
                self.variance[output] = scale * stand_in.slope_variance(z, weights * scale / noise)
        negligible = tuning.NEGLIGIBLE_DEVIATION**2 * self._statistics["variance"][:, None]
        longest = tuning.STAND_IN_GAP_SAMPLES if (separable & (self.variance > negligible)).any() else np.inf
        self.due[:] = learnt + min(tuning.SOLVE_GROWTH * learnt, longest), separable.sum() + 1
