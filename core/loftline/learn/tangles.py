"""How far an output's splines could trade one input's effect for another's, which ADAM's own statistics cannot tell.

Under curved feedback, a spline in the state imitates the control. The polish's covariance shows that. For an output
without one, a small stand-in for its terms is given the stored inputs, and its posterior deviations are used.
"""

from itertools import combinations

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.learn.levels import noise_correlation
from loftline.learn.polish import MODEL_ERROR
from loftline.learn.state import Memory
from loftline.learn.surveyor import Surveyor
from loftline.learn.trust import NEGLIGIBLE_DOUBT
from loftline.optimum.prior import AFFINE_VARIANCE

# The stand-in has a constant, slopes, a row of bumps along each axis, and the products of inputs that share a term.
MAX_AXIS_BUMPS, MAX_BUMPS, MAX_PRODUCTS = 12, 128, 64
CONSTANT_DEVIATION, SHAPE_DEVIATION = 30.0, 0.3  # of its prior, in amplitudes
STORED_ROWS, POINTS = 400, 16  # that stand for the store, and at which derivatives are taken
NUDGE = 1e-5  # in half ranges
# It is solved whenever the samples have grown by this share, and this many apart at most while its doubt matters.
GROWTH, LONGEST_GAP, FIRST_SAMPLES = 0.3, 1000.0, 30.0


class StandIn:
    def __init__(self, layout: Layout, output: int) -> None:
        terms, self._named = layout.spec.terms[output], list(layout.spec.slopes[output])
        sizes = {axis.input: axis.size for axis in sorted((a for t in terms for a in t.axes), key=lambda a: a.size)}
        counts = {index: min(size, MAX_AXIS_BUMPS, MAX_BUMPS // len(sizes)) for index, size in sizes.items()}
        self._axes = [index for index, count in counts.items() for _ in range(count)]
        self._centres = np.array([centre for count in counts.values() for centre in np.linspace(-1, 1, count)])
        self._widths = np.array([2 / (counts[index] - 1) for index in self._axes])
        members = (sorted([*term.multipliers, *(axis.input for axis in term.axes)]) for term in terms)
        pairs = list(dict.fromkeys(pair for inputs in members for pair in combinations(inputs, 2)))
        self._pairs = np.array(pairs[:MAX_PRODUCTS], np.int64).reshape(-1, 2)

    def _features(self, z: Floats) -> Floats:
        """Scaled so that each one's coefficient has a standard normal prior."""
        bumps = np.exp(-0.5 * np.minimum(((z[:, self._axes] - self._centres) / self._widths) ** 2, 100.0))
        shapes = np.hstack([bumps, z[:, self._pairs].prod(axis=2)])
        constant = np.full((len(z), 1), CONSTANT_DEVIATION)
        return np.hstack([constant, np.sqrt(AFFINE_VARIANCE) * z[:, self._named], SHAPE_DEVIATION * shapes])

    def slope_variance(self, z: Floats, precisions: Floats) -> Floats:
        """By input, at a typical one of these scaled rows. Everything is in the output's amplitudes."""
        rows, points = self._features(z) * np.sqrt(precisions)[:, None], z[:: len(z) // POINTS + 1]
        precision = rows.T @ rows
        precision[np.diag_indices_from(precision)] = precision.diagonal() * (1 + 1e-12) + 1
        nudged = points + NUDGE * np.eye(z.shape[1])[self._named, None]
        moved = self._features(nudged.reshape(-1, z.shape[1])).reshape(*nudged.shape[:2], -1)
        derivatives, variance = (moved - self._features(points)) / NUDGE, np.zeros(z.shape[1])
        variance[self._named] = np.median((derivatives @ np.linalg.inv(precision) * derivatives).sum(axis=2), axis=1)
        return variance.clip(0)


class Tangles:
    def __init__(self, layout: Layout, memory: Memory, surveyor: Surveyor) -> None:
        self._layout, self._memory, self._surveyor = layout, memory, surveyor
        outputs = [output for output, size in enumerate(memory.kalman.places["size"]) if not size]
        self._stand_ins = {output: StandIn(layout, output) for output in outputs if layout.spec.terms[output]}
        self.variance = np.zeros(memory.surface.gains.shape)  # by output and scaled input
        self.due = np.zeros(2)  # the samples learnt, or else the separable inputs, that call for a new solve

    def keep_up(self) -> None:
        memory, separable = self._memory, self._surveyor.spread.separable
        if not self._stand_ins or (learnt := memory.moments[0, 0]) < FIRST_SAMPLES:
            return
        if learnt < self.due[0] and separable.sum() < self.due[1]:
            return
        stored, held = int(memory.clock["stored"][0]), int(memory.clock["held"][0])
        stride = stored // STORED_ROWS + 1
        x = np.vstack([memory.store.samples.x[:stored:stride], memory.held.x[:held]])
        z, weights = (x - self._layout.centre) / self._layout.half_range, np.r_[[stride] * (len(x) - held), [1] * held]
        for output, stand_in in self._stand_ins.items():
            level, scale = memory.levels[output], (self._surveyor.amplitude(output) or 1.0) ** 2
            noise = max(level["noise"] * noise_correlation(level), MODEL_ERROR**2 * level["variance"])
            if len(z) and noise > 0:
                self.variance[output] = scale * stand_in.slope_variance(z, weights * scale / noise)
        matters = (separable & (self.variance > NEGLIGIBLE_DOUBT**2 * memory.levels["variance"][:, None])).any()
        self.due[:] = learnt + min(GROWTH * learnt, LONGEST_GAP if matters else np.inf), separable.sum() + 1
