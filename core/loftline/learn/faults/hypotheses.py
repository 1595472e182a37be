"""What changed? Bayesian choice among a few explanations of the whitened residuals since an onset.

Each frees the gains of a few controls, alike in all outputs or not, and perhaps a bias or a bias and all slopes.
Freeing everything at once would spread one surface's fault over every derivative that moved with it.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from loftline.arrays import Flags, Floats, Ints
from loftline.learn import tuning
from loftline.learn.faults.marginal import ROUNDING, eliminate, gain_evidence


class Question(NamedTuple):
    """The regressors of each output are 1, every input, and then every control's effect."""

    gram: Floats  # (outputs, regressors + 1, regressors + 1): weighted sums of products, with the residual last
    rows: Floats  # (outputs)
    deviations: Floats  # (outputs, 1 + inputs): of a change of the bias and of each slope
    limits: Floats  # (2, controls): on a change of gain
    slopes: Ints  # (controls): the regressor that is each one's own input


class Explanation(NamedTuple):
    mean: Floats  # (outputs, regressors), by the likeliest
    covariance: Floats  # about that, over all
    controls: tuple[int, ...]  # that the likeliest frees
    certainty: float  # that just those have changed
    shows: Flags  # (outputs): something has changed in it
    misfit: Floats  # (outputs): the sum of squares that is left

    def dismissed(self) -> "Explanation":
        return self._replace(mean=0 * self.mean, covariance=0 * self.covariance, controls=())


class _Hypothesis(NamedTuple):
    affine: int  # how many of the first regressors are free
    apart: float  # the deviation of one output's gain from the common one
    controls: Ints


def explain(question: Question) -> Explanation:
    """The cost is the regressors' cube. So of many controls, all are tried only if the likeliest few fail."""
    head, count = question.deviations.shape[1], question.limits.shape[1]
    if count > tuning.MAX_PAIRED_CONTROLS:
        sums = _eliminate(question.gram, question.deviations * (np.arange(head) == 0))[0]
        each = _subsets(count)[1]
        alone = [_evidence(sums, each, apart, question.limits) - cost for apart, cost in tuning.GAINS_APART]
        found = _among(question, np.sort(np.argsort(-np.max(alone, axis=0))[: tuning.MAX_PAIRED_CONTROLS]))
        allowed = tuning.UNEXPLAINED * (question.rows + tuning.NOISE_PRIOR_ROWS)
        if len(found.controls) < tuning.MAX_PAIRED_CONTROLS and (found.misfit <= allowed).all():
            return found
    return _choose(question)


def _among(question: Question, controls: Ints) -> Explanation:
    """With the other controls' gains and slopes as they were."""
    (outputs, head), size = question.deviations.shape, question.gram.shape[1] - 1
    affine = np.setdiff1d(np.arange(head), np.delete(question.slopes, controls))
    own = np.r_[affine, head + controls]
    gram = question.gram[:, np.r_[own, size][:, None], np.r_[own, size]]
    slopes, deviations = np.searchsorted(affine, question.slopes[controls]), question.deviations[:, affine]
    found = _choose(Question(gram, question.rows, deviations, question.limits[:, controls], slopes))
    mean, covariance = np.zeros((outputs, size)), np.zeros((outputs, size, size))
    mean[:, own], covariance[:, own[:, None], own] = found.mean, found.covariance
    return found._replace(mean=mean, covariance=covariance, controls=tuple(controls[list(found.controls)].tolist()))


def _choose(question: Question) -> Explanation:
    head, count = question.deviations.shape[1], question.limits.shape[1]
    widest = np.hstack([question.deviations, np.full((len(question.rows), count), tuning.GAIN_DEVIATION)])
    left, spent, used = _eliminate(question.gram, widest)
    # What nothing explains is noise, whatever the rows' weights said.
    freedom = question.rows - used + tuning.NOISE_PRIOR_ROWS
    noise = np.maximum((left[:, 0, 0] + tuning.NOISE_PRIOR_ROWS) / freedom, 1.0)
    gram = question.gram / noise[:, None, None]
    gained = (question.gram[:, -1, -1] - left[:, 0, 0]) / noise - spent
    shows = (gained > 0) | (gained == gained.max())
    deviations = question.deviations * shows[:, None]
    hypotheses, scores = [], []
    for affine, cost in ((0, 0.0), (1, tuning.BIAS_COST), (head, tuning.SLOPES_COST)):
        sums, spent, _ = _eliminate(gram, deviations * (np.arange(head) < affine))
        base = -(sums[:, -1, -1] + spent).sum() / 2 - cost
        for subsets in _subsets(count):
            for apart, apart_cost in tuning.GAINS_APART[: 1 + (len(gram) > 1 and subsets.size > 0)]:
                price = tuning.GAIN_COST * max(min(subsets.shape[1], tuning.COSTED_GAINS) - 1, 0) + apart_cost
                scores.append(base - price + _evidence(sums, subsets, apart, question.limits))
                hypotheses += [_Hypothesis(affine, apart, subset) for subset in subsets]
    odds = np.exp((score := np.concatenate(scores)) - score.max())
    odds /= odds.sum()
    order = np.argsort(-odds, kind="stable")[: tuning.MOST_EXPLANATIONS]
    order = order[odds[order] >= min(tuning.LEAST_ODDS, odds.max())]
    found = [_posterior(gram, deviations, hypotheses[k]) for k in order]
    mean, best, covariance = found[0][0], hypotheses[order[0]].controls, np.zeros(found[0][1].shape)
    for k, (other, spread) in zip(order, found, strict=True):
        covariance += odds[k] * (spread + (other - mean)[:, :, None] * (other - mean)[:, None, :])
    mean[:, head:] = mean[:, head:].clip(*question.limits)
    certainty = sum(odds[k] for k in order if np.array_equal(hypotheses[k].controls, best))
    return Explanation(mean, covariance, tuple(best.tolist()), float(certainty), shows, misfit(question.gram, mean))


def misfit(gram: Floats, change: Floats) -> Floats:
    ends = np.hstack([change, -np.ones((len(gram), 1))])
    return np.asarray(np.einsum("oi,oij,oj->o", ends, gram, ends).clip(0))


def _eliminate(gram: Floats, deviations: Floats) -> tuple[Floats, Floats, Floats]:
    """Integrate out the first regressors, which have these priors.

    Returns the sums for the rest, twice the log evidence that it cost, and the degrees of freedom that it used.
    """
    sums, variances = gram.copy(), np.square(deviations, order="C")
    spent, count = np.empty(len(gram)), deviations.shape[1]
    eliminate(sums, variances, spent)
    used = (variances * sums.diagonal(0, 1, 2)[:, :count]).sum(axis=1)
    return sums[:, count:, count:].copy(), spent, used


def _plus_one(matrices: Floats) -> Floats:
    """With a guard against rounding."""
    at = np.arange(matrices.shape[-1])
    matrices[..., at, at] = matrices[..., at, at].clip(0) * (1 + ROUNDING) + 1
    return matrices


def _evidence(sums: Floats, subsets: Ints, apart: float, limits: Floats) -> Floats:
    """The log evidence that each subset of the gains adds, within their limits."""
    if not (size := subsets.shape[1]):
        return np.zeros(1)
    found = gain_evidence(sums, subsets, apart**2, tuning.GAIN_DEVIATION**2)
    mean, deviation = found[:, 1 : 1 + size], np.sqrt(np.abs(found[:, 1 + size :]) + tuning.LIMIT_SLACK**2)
    lowest, highest = limits[:, subsets]
    within = log_ndtr((mean - lowest) / deviation) + log_ndtr((highest - mean) / deviation)
    return np.asarray(found[:, 0] + within.sum(axis=1))


def _posterior(gram: Floats, deviations: Floats, hypothesis: _Hypothesis) -> tuple[Floats, Floats]:
    affine, apart, controls = hypothesis
    outputs, size = len(gram), gram.shape[1] - 1
    free = np.append(np.arange(affine), deviations.shape[1] + controls)
    prior = np.hstack([deviations[:, :affine], np.full((outputs, len(controls)), apart)])
    sums, pull = gram[:, free[:, None], free], gram[:, free, -1][..., None]
    sizes = prior[:, :, None] * prior[:, None, :]
    own = sizes * np.linalg.inv(_plus_one(sizes * sums))
    # How each output's estimate moves with the common gains.
    follows = (np.eye(len(free)) - own @ sums)[:, :, affine:]
    prior_variance = (tuning.GAIN_TAIL * tuning.GAIN_DEVIATION) ** 2
    common = prior_variance * np.linalg.inv(_plus_one(prior_variance * (sums[:, affine:] @ follows).sum(axis=0)))
    mean, covariance = np.zeros((outputs, size)), np.zeros((outputs, size, size))
    mean[:, free] = (own @ pull + follows @ (common @ (follows.mT @ pull).sum(axis=0)))[..., 0]
    covariance[:, free[:, None], free] = own + follows @ common @ follows.mT
    return mean, covariance


@cache
def _subsets(controls: int) -> list[Ints]:
    """By size."""
    sizes = {0, min(1, controls), controls} | ({2} if 2 <= controls <= tuning.MAX_PAIRED_CONTROLS else set())
    return [np.array([*combinations(range(controls), size)], np.int64) for size in sorted(sizes)]
