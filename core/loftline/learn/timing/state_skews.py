"""What a skew between the states' sensors and the outputs' would do to the parameters.

A state z that is read δ late adds G δ z' to the output. But a vane's rate is nearly a sum of the other states, as that
of alpha is the pitch rate. So the skew leaves no residual and cannot be learnt, and the parameters err by C Σ φ G δ z'.
"""

import numpy as np

from loftline.arrays import Flags, Floats, Records
from loftline.learn import tuning


def central_rates(inputs: Floats, blocks: Records, measured: Flags, rate: float) -> Floats:
    """By block, from its measured neighbours in the stream. Such a difference is independent of the block's noise."""
    order = np.flatnonzero(measured)
    order = order[np.argsort(blocks["stream"][order], kind="stable")]
    streams, seconds = blocks["stream"][order], np.diff((blocks["start"] + blocks["length"] / 2)[order]) / rate
    joined = (streams[1:] == streams[:-1]) & (seconds > 0) & (seconds < tuning.BREAK_S)
    earlier, later, rates = order[:-1][joined], order[1:][joined], np.zeros(inputs.shape)
    # The pairs stand for all blocks, also those whose neighbours are in another commit.
    halves = (inputs[later] - inputs[earlier]) * (len(order) / (2 * max(len(later), 1) * seconds[joined, None]))
    rates[earlier] = halves
    rates[later] += halves
    return rates


def sensitivity(gram: Floats, by_rates: Floats, covariance: Floats, mean: Floats, slopes: Floats) -> Floats:
    """The parameters' error for a skew of one second. `by_rates` is Σ φ z'ᵀ, and `slopes` is G, or 0 for a control."""
    pull = by_rates @ slopes
    # The rate of the output's own gyro is the output, so it has no skew against it.
    return np.asarray(covariance @ pull - mean * (mean @ pull) / (abs(mean @ gram @ mean) + 1e-300))
