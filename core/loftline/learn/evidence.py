"""Gathers from the learner's state what `learn.uncertainty` needs, as it stands when a version is published."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.jit import EntryPoint, brief, kernel
from loftline.learn import tuning
from loftline.learn.faults.undetected import add_undetected
from loftline.learn.levels import Posterior, posterior
from loftline.learn.noise.residuals import noise_correlation
from loftline.learn.state import Work
from loftline.learn.updates import Updates
from loftline.optimum.prior import AFFINE_VARIANCE
from loftline.packed import Packed, unpack


class Evidence(NamedTuple):
    posterior: Posterior
    known: Flags  # (outputs): there have been enough samples to know its scale
    variance: Floats  # (outputs): of each output itself
    slope_variance: Floats  # (outputs, inputs): what the posterior leaves out, for inputs scaled to ±1
    gain_variance: Floats  # (outputs, inputs)
    separable: Flags  # (outputs, inputs)
    heads: Floats  # see `Served`


def gather(updates: Updates) -> Evidence:
    work, monitor, estimates, estimator = updates.work, updates.monitor, updates.tracker.estimates, updates.estimator
    statistics, separable = work.statistics, monitor.motion.separable
    count, variance = statistics["count"], statistics["variance"].copy()
    correlations = np.array([noise_correlation(own) for own in statistics])
    correlations *= 1 + tuning.YOUNG_SAMPLES / np.maximum(count, 1)
    slope_variance = estimator.collinearity.variance
    if not monitor.all_separable:
        amplitudes = np.array([monitor.amplitude(output) or 1.0 for output in range(len(count))])
        slope_variance = np.where(separable, slope_variance, AFFINE_VARIANCE * amplitudes[:, None] ** 2)
    slope_variance, gain_variance = slope_variance + estimates.slope_variance, estimates.gain_variance.copy()
    _add_undetected(updates.packed, monitor.motion.deviation, gain_variance, slope_variance)
    explained = (count >= tuning.LEAST_SAMPLES) & (statistics["noise"] <= 2 * variance)
    return Evidence(
        posterior(work.levels, estimator.solver.covariance, correlations, count * estimator.basis.bare),
        known=count >= tuning.UNSCREENED_SAMPLES / 2,
        variance=variance,
        slope_variance=slope_variance,
        gain_variance=gain_variance,
        separable=separable & explained[:, None],
        heads=estimator.heads(work.served.shown),
    )


@EntryPoint
@brief
@kernel
def _add_undetected(packed: Packed[Work], deviations: Floats, gain_variance: Floats, slope_variance: Floats) -> None:
    work = unpack(packed)
    add_undetected(work.faults, work.levels.detail.design, deviations, gain_variance, slope_variance)
