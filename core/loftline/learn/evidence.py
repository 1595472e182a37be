"""Gathers from the learner's state what `learn.uncertainty` needs, as it stands when a version is published."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.learn import tuning
from loftline.learn.estimator.levels import Posterior, posterior
from loftline.learn.faults.calibration import shows_trends
from loftline.learn.faults.detector import INFORMATION, SCORE, Detector, clear_misfit
from loftline.learn.faults.local_gains import Places, node_variances
from loftline.learn.timing.commands import ambiguity, bias_shares
from loftline.learn.updates import Updates
from loftline.optimum.prior import AFFINE_VARIANCE
from loftline.saved import Derived


class Evidence(NamedTuple):
    posterior: Posterior
    known: Flags  # (outputs): there have been enough samples to know its scale
    variance: Floats  # (outputs): of each output itself, without its noise
    slope_variance: Floats  # (outputs, inputs): what the basis's posterior leaves out, for inputs scaled to ±1
    gain_variance: Floats  # (outputs, inputs): the same, as a share of the healthy derivative
    gain_places: Derived[Places]
    local_gain_variance: Floats  # see `faults.local_gains`
    separable: Flags  # (outputs, inputs)
    heads: Floats  # see `Estimator.heads`


def change_variances(updates: Updates) -> Floats:
    """By output and signature: how uncertain the offsets and gains are."""
    solver, variances = updates.estimator.solver, updates.tracker.variance.copy()
    for output, equations in enumerate(solver.equations):
        own = solver.matrix(output).diagonal()[equations.change]
        variances[output, : len(own)] += np.abs(own)
    return variances


def _misfit_variances(detector: Detector, trends: bool) -> Floats:
    """By output and signature: the largest error that short windows, the long one, or a likely change show."""
    score, information = detector.trend[:, SCORE], detector.trend[:, INFORMATION] + 1e-100
    lasting = (score / information) ** 2 - tuning.TREND_CHANCES / information
    return np.maximum(np.maximum(tuning.MISFIT_MARGIN * clear_misfit(detector), detector.doubt), trends * lasting)


def _signal_variances(updates: Updates) -> Floats:
    """What clearly exceeds the noise, or else what the mean slopes explain. Against noise, anything is negligible."""
    scales, estimator = updates.work.scales, updates.estimator
    by_slopes = (estimator.slopes**2 - estimator.slope_variance).clip(0) * updates.monitor.motion.deviation**2
    return np.asarray(np.maximum(scales["variance"] - tuning.LOUDER * scales["noise"], by_slopes.sum(axis=1)))


def gather(updates: Updates) -> Evidence:
    work, monitor, estimator = updates.work, updates.monitor, updates.estimator
    count, variance, separable = work.scales["count"], work.scales["variance"], monitor.motion.separable
    slope_variance, gain_variance = updates.signatures.by_input(change_variances(updates))
    trends = shows_trends(work.clock)
    slope_misfit, gain_misfit = updates.signatures.by_input(_misfit_variances(work.detector, trends))
    # Rows that owe nothing to the last have no loop to close.
    in_flight, timing, period = min(max(monitor.samples_a_radian() - 1, 0), 1), updates.timing, updates.period
    lateness = work.alignment.inputs, timing.commands
    bias = bias_shares(*lateness, bool(updates.spec.instruments), period) * estimator.worst_served_bias()
    slope_misfit[:, updates.spec.controls] = 0.0  # it is their gains'
    further_slopes, further_gains = estimator.further_variances()
    slope_variance += slope_misfit + further_slopes + (in_flight * bias) ** 2
    if not monitor.all_separable:
        amplitudes = np.array([monitor.amplitude(output) or 1.0 for output in range(len(count))])
        slope_variance = np.where(separable, slope_variance, AFFINE_VARIANCE * amplitudes[:, None] ** 2)
    explained = (count >= tuning.LEAST_SAMPLES) & (work.scales["noise"] - work.scales["slow"] <= 2 * variance)
    gain_variance += gain_misfit + further_gains
    gain_variance += tuning.LEAST_MISFIT**2 * in_flight * (work.clock["period"].item() > 0)
    gain_variance += ambiguity(*lateness, estimator, period) ** 2
    gains = work.changes.gains if work.changes.tracking.item() else estimator.gains()
    margins = 1 + tuning.YOUNG_SAMPLES / np.maximum(count, 1)
    return Evidence(
        posterior(work.levels, estimator.solver.covariance, margins, in_flight * timing.skew_errors),
        known=count >= tuning.UNSCREENED_SAMPLES / 2,
        variance=_signal_variances(updates),
        slope_variance=slope_variance,
        gain_variance=gain_variance,
        gain_places=work.local_gains.places,
        local_gain_variance=node_variances(work.local_gains, (gains * estimator.shares()).sum(axis=0), trends),
        separable=separable & explained[:, None],
        heads=estimator.heads(work.served.shown),
    )
