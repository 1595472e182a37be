"""The combination technique written straight from its definition, with one dense matrix a component."""

from functools import reduce
from itertools import combinations_with_replacement
from math import comb

import numpy as np


def hats(x, level, basis):
    """(len(x), 2^level - 1) values of the 1-D hierarchical basis."""
    columns = []
    for k in range(1, level + 1):
        for i in range(1, 2**k, 2):
            if basis == "linear" or 1 < i < 2**k - 1:
                columns.append(np.maximum(1 - abs(2**k * x - i), 0))
            elif k == 1:
                columns.append(np.ones_like(x))
            else:
                columns.append(np.maximum(2 - 2**k * (x if i == 1 else 1 - x), 0))
    return np.transpose(columns)


def inner_products(levels, basis):
    """R, from Simpson's rule on the finest intervals."""
    matrices = []
    for level in levels:
        x = np.linspace(0, 1, 2 ** (level + 1) + 1)
        weights = np.r_[1, np.resize([4, 2], len(x) - 2), 1] * x[1] / 3
        values = hats(x, level, basis)
        matrices.append(values.T @ (weights[:, None] * values))
    return reduce(np.kron, matrices)


def design(points, levels, basis):
    columns = (hats(x, level, basis) for x, level in zip(points.T, levels, strict=True))
    return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), columns)


def components(dimensions, level):
    """Each component's weight and level vector."""
    for q in range(min(dimensions, level)):
        for raised in combinations_with_replacement(range(dimensions), level - 1 - q):
            yield (-1) ** q * comb(dimensions - 1, q), tuple(1 + raised.count(axis) for axis in range(dimensions))


def pdf(points, queries, level, basis, regularization, weights=None):
    total = np.zeros(len(queries))
    for weight, levels in components(points.shape[1], level):
        matrix = inner_products(levels, basis)
        b = np.average(design(points, levels, basis), axis=0, weights=weights)
        alpha = np.linalg.solve(matrix + regularization * np.eye(len(b)), b)
        total += weight * design(queries, levels, basis) @ alpha
    return total
