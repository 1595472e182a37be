"""What a skew between the states' sensors and the outputs' would do to the parameters.

A state z that is read δ late adds G δ z' to the output. But a vane's rate is nearly a sum of the other states, as that
of alpha is the pitch rate. So the skew leaves no residual and cannot be learnt, and the parameters err by C Σ φ G δ z'.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records


class Pairs(NamedTuple):
    """Of blocks that follow each other in a stream."""

    earlier: Ints
    later: Ints
    seconds: Floats  # (pairs, 1): between them


def find_pairs(blocks: Records, rate: float) -> Pairs:
    order = np.argsort(blocks["stream"], kind="stable")
    stream, start, length, moving = (blocks[name][order] for name in ("stream", "start", "length", "moving"))
    joined = (stream[1:] == stream[:-1]) & (start[1:] == (start + length)[:-1]) & (moving[1:] * moving[:-1] > 0)
    return Pairs(order[:-1][joined], order[1:][joined], (length[1:] + length[:-1])[joined, None] / (2 * rate))


def central_rates(inputs: Floats, pairs: Pairs) -> Floats:
    """By block. Unlike a backward difference, it is independent of the block's own noise."""
    rates, halves = np.zeros(inputs.shape), (inputs[pairs.later] - inputs[pairs.earlier]) / (2 * pairs.seconds)
    rates[pairs.earlier] = halves
    rates[pairs.later] += halves
    return rates


def sensitivity(gram: Floats, by_rates: Floats, covariance: Floats, mean: Floats, slopes: Floats) -> Floats:
    """The parameters' error for a skew of one second. `by_rates` is Σ φ z'ᵀ, and `slopes` is G, or 0 for a control."""
    pull = by_rates @ slopes
    # The rate of the output's own gyro is the output, so it has no skew against it.
    return np.asarray(covariance @ pull - mean * (mean @ pull) / (abs(mean @ gram @ mean) + 1e-300))
