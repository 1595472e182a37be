"""Integrating regressors with Gaussian priors out of their sums of products, whose last column is the residual.

These are many tiny matrices. In NumPy their cost would be the calls', and would fall just after a fault.
"""

import math

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.jit import allocating_kernel, kernel

ROUNDING = 1e-10  # added to each regressor's own sum, as a share of it, so that collinear ones stay apart


@kernel
def _integrate(sums: Floats, variances: Floats) -> float:
    """In place, G becomes G - G (G + 1 / V)⁻¹ G, for the first regressors. Returns log det(1 + V G).

    Their own entries remain, and are what the rows say about a further shift of them.
    """
    spent = 0.0
    for j in range(len(variances)):
        sums[j, j] = max(sums[j, j], 0.0) * (1.0 + ROUNDING * (variances[j] > 0.0))
    for j in range(len(variances)):
        if variances[j] > 0.0:
            own, pivot = sums[j], 1.0 + variances[j] * max(sums[j, j], 0.0)
            spent += math.log(pivot)
            for i in range(len(sums)):
                if i != j:
                    line, entry = sums[i], sums[i, j]
                    share = variances[j] * entry / pivot
                    for k in range(len(line)):
                        line[k] -= share * own[k]
                    line[j] = entry / pivot  # the same, without the cancellation
            for k in range(len(own)):
                own[k] /= pivot
    return spent


@kernel
def eliminate(sums: Floats, variances: Floats, spent: Floats) -> None:
    """`_integrate`, for each output."""
    for output in range(len(sums)):
        spent[output] = _integrate(sums[output], variances[output])


@allocating_kernel
def gain_evidence(sums: Floats, subsets: Ints, own_variance: float, common_variance: float) -> Floats:
    """For each subset of the gains: the log evidence that it adds, and then each common gain's mean and variance.

    Each output's own part of the gains goes before the common one.
    """
    (count, size), last = subsets.shape, sums.shape[1] - 1
    found, variances = np.empty((count, 1 + 2 * size)), np.empty(size)
    own, common = np.empty((size + 1, size + 1)), np.empty((size + 1, size + 1))
    for number in range(count):
        spent, subset = 0.0, subsets[number]
        common.fill(0.0)
        variances.fill(own_variance)
        for output in range(len(sums)):
            for i in range(size):
                own[i, size] = own[size, i] = sums[output, subset[i], last]
                for j in range(size):
                    own[i, j] = sums[output, subset[i], subset[j]]
            own[size, size] = 0.0
            spent += _integrate(own, variances)
            for i in range(size + 1):
                for j in range(size + 1):
                    common[i, j] += own[i, j]
        variances.fill(common_variance)
        spent += _integrate(common, variances)
        found[number, 0] = -(common[size, size] + spent) / 2
        for i in range(size):
            found[number, 1 + i] = common_variance * common[i, size]
            found[number, 1 + size + i] = common_variance * (1.0 - common_variance * common[i, i])
    return found
