"""The tracker's regression of an output's residuals on what could have changed: its bias, slopes and gains.

The model's own error is smooth, and a large change magnifies it. Taken for white noise, it would pass for changed
slopes. So it is filtered out, as a slow random process.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.basis.row import Record
from loftline.jit import inline, kernel
from loftline.learn import tuning
from loftline.learn.noise.residuals import typical_variance

PLAIN, FILTERED = range(2)


class Regression(NamedTuple):
    """A sample here is the regressors, then the residual."""

    applied: Floats  # (outputs, regressors)
    gram: Floats  # (outputs, 2, sample, sample): sums of products, with the residual as if nothing were applied
    slow: Floats  # (outputs, sample + 1): the filter's estimate for each column, then its variance
    latest: Floats  # (outputs, RECENT_SAMPLES, sample), so that the regression can start before the alarm
    redundancy: Floats  # (outputs): samples that a low-pass has made worth one, and 1 without it
    travel: Floats  # (outputs): the squared distance that the scaled inputs have moved over `latest`


def new_regression(outputs: int, regressors: int) -> Regression:
    size = regressors + 1
    shapes = (regressors,), (2, size, size), (size + 1,), (tuning.RECENT_SAMPLES, size)
    applied, gram, slow, latest = (np.zeros((outputs, *shape)) for shape in shapes)
    return Regression(applied, gram, slow, latest, np.ones(outputs), np.zeros(outputs))


@kernel
def track(
    regression: Regression, output: int, statistics: Record, leverage: float, rate: float, sample: Floats, weight: float
) -> None:
    """Add a row of `Regression.latest`."""
    gram, slow, last = regression.gram[output], regression.slow[output], len(sample) - 1
    residual = change = sample[last]
    for k in range(last):
        change += regression.applied[output, k] * sample[k]
    noise = max(typical_variance(statistics), 1e-12 * change * change, 1e-300)
    error = (tuning.ERROR_SHARES[0] ** 2 * statistics.variance + (tuning.ERROR_SHARES[1] * change) ** 2) / noise
    error = (error + leverage) / regression.redundancy[output]  # `explain` multiplies all variances by it
    briskness = min(regression.travel[output] * (rate / (tuning.RECENT_SAMPLES * tuning.BRISK_SPEED)) ** 2, 1.0)
    kept = 1 - briskness / (tuning.ERROR_MEMORY_S * rate) if gram[PLAIN, 0, 0] > 0.0 else 0.0
    variance = kept * kept * slow[-1] + (1 - kept * kept) * error
    filtered_weight = weight / (1 + weight * variance)
    sample[last] = change
    for k in range(last + 1):
        slow[k] *= kept
    for i in range(last + 1):
        for j in range(last + 1):
            gram[PLAIN, i, j] += weight * sample[i] * sample[j]
            gram[FILTERED, i, j] += filtered_weight * (sample[i] - slow[i]) * (sample[j] - slow[j])
    for k in range(last + 1):
        slow[k] += filtered_weight * variance * (sample[k] - slow[k])
    sample[last], slow[-1] = residual, variance / (1 + weight * variance)


@inline
def slow_error(regression: Regression, output: int) -> float:
    """What the applied change leaves unexplained around the present state."""
    slow, applied = regression.slow[output], regression.applied[output]
    error: float = slow[len(applied)]
    for k in range(len(applied)):
        error -= applied[k] * slow[k]
    return error
