"""The measure of error that the benchmarks share."""

import numpy as np


def rms(errors):
    """Over the rows."""
    return np.sqrt(np.mean(np.square(errors), axis=0))
