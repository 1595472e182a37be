"""The bandwidth matrix, as a whitening: how far, in each direction, a landmark speaks for the space around it.

It comes from the steps between neighbouring landmarks. The covariance of the whole cloud would do for one blob, but
would shrink the hole between two blobs to nothing. Lengths are in half-ranges of the inputs.
"""

import numpy as np

from loftline.arrays import Floats
from loftline.density.neighbours import Singles, find_neighbours

MIN_BANDWIDTH = 0.02  # 1 % of a range; what an input that is constant, or collinear with others, gets
MAX_BANDWIDTH_PER_INPUT = 0.1  # a few scattered samples must not claim the whole range; gaps widen with dimension
NEIGHBOURS = 9  # enough to look past a landmark's own stretch of trajectory
MAX_PROBES = 256  # landmarks whose neighbours are found; bounds the cost
STEP_QUANTILE = 0.9  # longer steps are cut to this one's length, or a few wild samples would set the bandwidth


def initial_whitening(inputs: int) -> Floats:
    return np.eye(inputs) / MIN_BANDWIDTH


def estimate_whitening(points: Singles, count: int) -> Floats:
    """A matrix that takes the typical step between neighbouring landmarks to length 1. Its rows are orthogonal."""
    probes = np.arange(0, count, -(-count // MAX_PROBES))
    neighbours = np.empty((len(probes), NEIGHBOURS), np.int64)
    find_neighbours(points, count, probes, neighbours)
    steps = (points[:, neighbours] - points[:, probes, None]).reshape(len(points), -1).astype(np.float64)
    lengths = np.maximum(np.linalg.norm(steps, axis=0), MIN_BANDWIDTH**2)
    steps *= np.minimum(1, np.sort(lengths)[int(STEP_QUANTILE * len(lengths))] / lengths)

    variances, directions = np.linalg.eigh(steps @ steps.T / steps.shape[1])
    variances = np.maximum(variances, 0)
    # The steps' squared length is shared among the directions that they really span.
    spanned = np.sum(variances / (variances + MIN_BANDWIDTH**2 / len(points)))
    bandwidth = np.sqrt(max(spanned, 1) * variances + MIN_BANDWIDTH**2)
    return np.ascontiguousarray((directions / np.minimum(bandwidth, MAX_BANDWIDTH_PER_INPUT * len(points))).T)
