"""The tracker's regression of an output's residuals on what could have changed: its bias, slopes and gains."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.basis.row import Record
from loftline.jit import inline, kernel
from loftline.learn.levels import RECENT

# The model's own error is smooth, and a large change magnifies it. Taken for white noise, it would pass for changed
# slopes. So it is filtered out as a slow random process of this size and memory.
ERROR_SHARES = 0.05, 0.04  # of the output's deviation, and of the change
ERROR_MEMORY = 100.0  # samples, and longer while the inputs move less than this many half ranges in RECENT samples:
BRISK_TRAVEL = 0.08
LEAST_NOISE = 0.02  # in output deviations

PLAIN, FILTERED = range(2)


class Changes(NamedTuple):
    """A sample here is the regressors, then the residual."""

    applied: Floats  # (outputs, regressors)
    gram: Floats  # (outputs, 2, sample, sample): sums of products, with the residual as if nothing were applied
    slow: Floats  # (outputs, sample + 1): the filter's estimate for each column, then its variance
    latest: Floats  # (outputs, RECENT, sample), so that the regression can start before the alarm
    redundancy: Floats  # (outputs): samples that a low-pass has made worth one, and 1 without it


def new_changes(outputs: int, regressors: int) -> Changes:
    size = regressors + 1
    shapes = (regressors,), (2, size, size), (size + 1,), (RECENT, size)
    applied, gram, slow, latest = (np.zeros((outputs, *shape)) for shape in shapes)
    return Changes(applied, gram, slow, latest, np.ones(outputs))


@kernel
def track(changes: Changes, output: int, level: Record, sample: Floats, weight: float) -> None:
    """Add a row of `Changes.latest`."""
    gram, slow, last = changes.gram[output], changes.slow[output], len(sample) - 1
    residual = change = sample[last]
    for k in range(last):
        change += changes.applied[output, k] * sample[k]
    noise = max(level.noise, LEAST_NOISE**2 * level.variance, 1e-12 * change * change, 1e-300)
    error = (ERROR_SHARES[0] ** 2 * level.variance + (ERROR_SHARES[1] * change) ** 2) / noise + level.leverage
    error /= changes.redundancy[output]  # `explain` multiplies all variances by it, which suits only the noise
    kept = 1 - min(level.travel / BRISK_TRAVEL**2, 1.0) / ERROR_MEMORY if gram[PLAIN, 0, 0] > 0.0 else 0.0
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
def slow_error(changes: Changes, output: int) -> float:
    """What the applied change leaves unexplained around the present state."""
    slow, applied = changes.slow[output], changes.applied[output]
    error: float = slow[len(applied)]
    for k in range(len(applied)):
        error -= applied[k] * slow[k]
    return error
