"""Gathers what `learn.trust` needs from the learner's state."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.learn.adam import AFFINE_DECAY_STEPS, AFFINE_RATE, SPLINE_RATE
from loftline.learn.levels import UNSCREENED, noise_correlation
from loftline.learn.spread import LEAST_OWN_MOTION, Spread
from loftline.learn.state import Memory
from loftline.learn.tracker import Tracker
from loftline.learn.trust import Doubts, Evidence
from loftline.optimum.prior import AFFINE_VARIANCE

LEAST_SAMPLES = 50  # before which the noise is too uncertain to call anything identified
# ADAM never settles: a coefficient's variance is about this many times its step times the noise's deviation.
SPLINE_JITTER, AFFINE_JITTER = 0.4, 0.6


def typical_blocks(layout: Layout) -> Floats:
    """The mean number of coefficients in a cell, for each output."""
    return np.array([np.mean([term.block for term in terms] or [1]) for terms in layout.spec.terms])


def gather(memory: Memory, tracker: Tracker, spread: Spread, amplitudes: Floats, blocks: Floats) -> Evidence:
    levels, surface, kalman = memory.levels, memory.surface, memory.kalman
    count, variance, polished = levels["count"], levels["variance"].copy(), kalman.places["size"] > 0
    unit = np.where(polished, kalman.tracks["unit"] / levels["correlation"], levels["noise"])
    unit *= [noise_correlation(level) for level in levels]
    slope_variance, jitter = np.zeros_like(spread.own_motion), np.zeros((len(unit), 2))
    if not polished.all():
        shake, steps = np.sqrt(variance * levels["noise"]), memory.adam.affine_steps
        jitter[:, 0], jitter[:, 1] = SPLINE_JITTER * SPLINE_RATE * shake, blocks * steps / np.maximum(count, 1)
        restless = AFFINE_JITTER * AFFINE_RATE / np.sqrt(1 + steps / AFFINE_DECAY_STEPS) * shake * count
        slope_variance = (~polished * (unit + restless))[:, None] / np.maximum(spread.own_motion, LEAST_OWN_MOTION)
    unexcited = AFFINE_VARIANCE * amplitudes[:, None] ** 2
    doubts = Doubts(
        known=count >= UNSCREENED / 2,
        jitter=jitter,
        unit=unit,
        variance=variance,
        slope_variance=tracker.estimates.slope_variance + np.where(spread.separable, slope_variance, unexcited),
        gain_variance=tracker.estimates.gain_variance.copy(),
        separable=spread.separable & ((count >= LEAST_SAMPLES) & (levels["noise"] <= 2 * variance))[:, None],
        affine=surface.affine.copy(),
    )
    return Evidence(doubts, kalman.places, kalman.covariance, surface.visits, surface.mass)
