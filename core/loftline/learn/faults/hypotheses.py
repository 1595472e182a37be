"""What changed? Bayesian averaging over a few explanations of the residuals since an alarm.

Each explanation frees some controls' gains, and perhaps the bias or the bias and all slopes. Freeing everything
at once would spread one surface's fault over every derivative that moved with it.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.learn import tuning
from loftline.learn.faults.regression import PLAIN


class Explanation(NamedTuple):
    """Over the regressors: the constant, the slopes, then the gains."""

    mean: Floats
    variance: Floats
    total: float  # mean squares: of the residuals,
    offset: float  # of what the bias and slopes explain,
    misfit: float  # and of what nothing does


def explain(
    grams: Floats,
    spreads: Floats,
    movable: Flags,
    variance: float,
    noise: float,
    correlation: float,
    rate: float,
    gains_before: Floats | None = None,
    hint: Floats | None = None,
) -> Explanation:
    """From one output's `Regression.gram`, its inputs' deviations, and which of their slopes may change.

    `gains_before` is given in the first moments of a step, and favours a failed surface. `hint` holds changes of
    gain that other outputs have shown, and 0 for none.
    """
    slopes, size, count = len(spreads), grams.shape[1] - 1, grams[PLAIN, 0, 0]
    total = grams[PLAIN, -1, -1] / count
    # Slopes turn about the mean of these samples, so that they do not also act as a bias.
    centring = np.eye(size + 1)
    centring[1 : 1 + slopes, 0] = -grams[PLAIN, 0, 1 : 1 + slopes] / count
    plain, filtered = centring @ grams @ centring.T
    gains, deviation = np.ones(size - 1 - slopes), np.sqrt(max(variance, total / tuning.LARGE_CHANGE**2, 1e-300))
    slope_deviations = min(deviation, np.sqrt(total)) * movable / np.maximum(spreads, tuning.LEAST_SPREAD)
    wide = np.concatenate([[tuning.BIAS_DEVIATION * deviation], slope_deviations, tuning.GAIN_DEVIATION * gains])
    slack = np.concatenate(
        [np.zeros(1 + slopes), tuning.GAIN_SLACK / np.sqrt(1 + count / (tuning.SLACK_S * rate)) * gains]
    )
    free, cost = _hypotheses(slopes, len(gains))
    noise = max(noise, tuning.LEAST_TYPICAL**2 * variance, 1e-12 * total, 1e-300)

    def misfit(gram: Floats, change: Floats) -> float:
        return max(float((gram[-1, -1] - change @ (2 * gram[-1, :-1] - gram[:-1, :-1] @ change)) / count), 0.0)

    noise = max(noise, misfit(filtered, _posteriors(filtered, wide[None], noise * correlation)[0][0]))
    deviations = np.where(free, wide, slack)
    means, variances, evidence = _posteriors(filtered, deviations, noise * correlation)
    if hint is not None and hint.any():
        centre = np.concatenate([np.zeros(1 + slopes), hint])
        hinted = centre != 0
        rest = ~free[:, hinted].any(axis=1)  # each of these explanations, on top of the hinted change
        more = _posteriors_about(
            centre, filtered, np.where(hinted, tuning.HINT_DEVIATION, deviations[rest]), noise * correlation
        )
        means, variances, evidence = map(np.concatenate, zip((means, variances, evidence), more, strict=True))
        free, cost = np.concatenate([free, free[rest] | hinted]), np.concatenate([cost, cost[rest] - tuning.HINT_ODDS])
    if gains_before is not None:
        failed = ~free[:, 0] & (np.abs(gains_before + means[:, 1 + slopes :]) < tuning.LARGEST_FAILED_GAIN).all(axis=1)
        cost = cost - tuning.FAILURE_ODDS * failed
    odds = np.exp(evidence - cost - np.max(evidence - cost))
    odds /= odds.sum()
    means, variances = means * free, variances * free
    mean = odds @ means
    spread = odds @ (variances + (means - mean) ** 2)
    affine = slice(0, 1 + slopes)
    offset = mean[affine] @ plain[affine, affine] @ mean[affine] / count
    left = misfit(plain, mean)
    # The bias takes whatever mean is left. The splines would otherwise bend to meet it once they learn again.
    mean[0] += (plain[0, -1] - plain[0, :-1] @ mean) / count
    return Explanation(centring[:-1, :-1].T @ mean, spread, float(total), float(offset), left)


def _posteriors(gram: Floats, deviations: Floats, noise: float) -> tuple[Floats, Floats, Floats]:
    """Means, variances and log evidence, for each row of prior deviations."""
    products, moment, relative = gram[:-1, :-1], gram[-1, :-1], deviations / np.sqrt(noise)
    precision = relative[:, :, None] * products * relative[:, None, :]
    diagonal = np.arange(len(moment))
    precision[:, diagonal, diagonal] = precision[:, diagonal, diagonal].clip(0) * (1 + 1e-10) + 1
    covariance, pull = np.linalg.inv(precision), relative * moment / np.sqrt(noise)
    standard = np.einsum("hij,hj->hi", covariance, pull)
    evidence = ((standard * pull).sum(axis=1) - np.linalg.slogdet(precision)[1]) / 2
    return standard * deviations, covariance[:, diagonal, diagonal].clip(0) * deviations**2, evidence


def _posteriors_about(centre: Floats, gram: Floats, deviations: Floats, noise: float) -> tuple[Floats, Floats, Floats]:
    """As `_posteriors`, with priors whose mean is `centre`."""
    shift = np.eye(len(gram))
    shift[-1, :-1] = -centre
    shifted = shift @ gram @ shift.T
    means, variances, evidence = _posteriors(shifted, deviations, noise)
    return means + centre, variances, evidence + (gram[-1, -1] - shifted[-1, -1]) / (2 * noise)


@cache
def _hypotheses(slopes: int, controls: int) -> tuple[Flags, Floats]:
    counts = {0, 1, controls} | ({2} if controls <= tuning.MAX_PAIRED_CONTROLS else set())
    subsets = [subset for count in sorted(counts) for subset in combinations(range(controls), count)]
    free, cost = [], []
    for affine, affine_cost in ((0, 0.0), (1, 0.0), (1 + slopes, tuning.SLOPES_COST)):
        for subset in subsets:
            free.append([k < affine for k in range(1 + slopes)] + [k in subset for k in range(controls)])
            cost.append(affine_cost + tuning.GAIN_COST * min(len(subset), tuning.COSTED_GAINS))
    return np.array(free), np.array(cost)
