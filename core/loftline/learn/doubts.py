"""Gathers what `learn.trust` needs from the learner's state."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.learn.adam import AFFINE_DECAY_STEPS, AFFINE_RATE, SPLINE_RATE
from loftline.learn.dissent import add_dissent
from loftline.learn.estimates import Estimates
from loftline.learn.levels import UNSCREENED, noise_correlation
from loftline.learn.spread import LEAST_OWN_MOTION
from loftline.learn.state import Work
from loftline.learn.surveyor import Surveyor
from loftline.learn.tangles import Tangles
from loftline.learn.trust import Doubts, Evidence
from loftline.optimum.prior import AFFINE_VARIANCE
from loftline.packed import Packed

LEAST_SAMPLES = 50  # before which the noise is too uncertain to call anything identified
# ADAM never settles: a coefficient's variance is about this many times its step times the noise's deviation.
SPLINE_JITTER, AFFINE_JITTER = 0.4, 0.6


class Doubter:
    def __init__(
        self, layout: Layout, work: Packed[Work], surveyor: Surveyor, estimates: Estimates, tangles: Tangles
    ) -> None:
        self._work, self._surveyor, self._estimates, self._tangles = work, surveyor, estimates, tangles
        self._polished = work.value.memory.kalman.places["size"] > 0
        self._blocks = np.array([np.mean([term.block for term in terms] or [1]) for terms in layout.spec.terms])

    def gather(self, covariance: Floats) -> Evidence:
        memory, spread = self._work.value.memory, self._surveyor.spread
        levels, surface, kalman = memory.levels, memory.surface, memory.kalman
        count, variance = levels["count"], levels["variance"].copy()
        unit = np.where(self._polished, kalman.tracks["unit"] / levels["correlation"], levels["noise"])
        unit *= [noise_correlation(level) for level in levels]
        jitter, slope_variance = self._adam_doubts(unit)
        if not self._surveyor.all_separable:
            amplitudes = np.array([self._surveyor.amplitude(output) or 1.0 for output in range(len(unit))])
            slope_variance = np.where(spread.separable, slope_variance, AFFINE_VARIANCE * amplitudes[:, None] ** 2)
        slope_variance += self._estimates.slope_variance
        gain_variance = self._estimates.gain_variance.copy()
        add_dissent(self._work, spread.deviation, gain_variance, slope_variance)
        doubts = Doubts(
            known=count >= UNSCREENED / 2,
            jitter=jitter,
            unit=unit,
            variance=variance,
            slope_variance=slope_variance,
            gain_variance=gain_variance,
            separable=spread.separable & ((count >= LEAST_SAMPLES) & (levels["noise"] <= 2 * variance))[:, None],
            affine=surface.affine.copy(),
        )
        return Evidence(doubts, kalman.places, covariance, surface.visits, surface.mass)

    def _adam_doubts(self, unit: Floats) -> tuple[Floats, Floats]:
        """`Doubts.jitter`, and the slopes' variances, for the outputs that have no covariance."""
        memory, own_motion = self._work.value.memory, self._surveyor.spread.own_motion
        jitter, levels, steps = np.zeros((len(unit), 2)), memory.levels, memory.adam.affine_steps
        if not len(memory.store.bucket):
            return jitter, np.zeros(own_motion.shape)
        shake, count = np.sqrt(levels["variance"] * levels["noise"]), levels["count"]
        jitter[:, 0], jitter[:, 1] = SPLINE_JITTER * SPLINE_RATE * shake, self._blocks * steps / np.maximum(count, 1)
        restless = AFFINE_JITTER * AFFINE_RATE / np.sqrt(1 + steps / AFFINE_DECAY_STEPS) * shake * count
        slope_variance = (~self._polished * (unit + restless))[:, None] / np.maximum(own_motion, LEAST_OWN_MOTION)
        return jitter, slope_variance + self._tangles.variance
