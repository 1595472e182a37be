"""Solves (R + λI) c = b on component grids, where R is a Kronecker product of 1-D matrices of inner products.

Each 1-D matrix is diagonalised once, for every component and every λ. A permutation of the axes is a transpose, and
each axis at level 1 is a scalar factor. One axis may be too long to diagonalise; it is solved by elimination.
"""

from functools import cache

import numpy as np

from loftline.arrays import Floats
from loftline.density.grid import ComponentClass

MAX_DENSE_LEVEL = 8  # 255 functions; above this, elimination beats multiplying by eigenvectors


def factored_levels(component: ComponentClass) -> tuple[int, ...]:
    """The levels of the axes that are diagonalised: all of them, or all but the first."""
    levels = component.levels
    return levels[1:] if levels and levels[0] > MAX_DENSE_LEVEL else levels


@cache
def factor(level: int, modified: bool) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of the inner products of the 1-D hats up to `level`, coarse ones first."""
    # Two Gauss points on each of the finest intervals integrate a product of hats exactly.
    x = (np.arange(1 << level)[:, None] + 0.5 + np.array([-1, 1]) / 12**0.5).ravel() / (1 << level)
    hats = []
    for k in range(1, level + 1):
        offset = x * (1 << k) - np.arange(1, 1 << k, 2)[:, None]
        distance = np.abs(offset)
        if modified:
            distance[0], distance[-1] = (offset[0], -offset[-1]) if k > 1 else (0, 0)
        hats.append(np.maximum(1 - distance, 0))
    values = np.concatenate(hats)
    eigenvalues, eigenvectors = np.linalg.eigh(values @ values.T / len(x))
    return eigenvalues, eigenvectors


def solve(component: ComponentClass, b: Floats, dimensions: int, modified: bool, regularization: float) -> Floats:
    """c for all of a class's components at once. b and c are shaped as its entries."""
    factors = [factor(level, modified) for level in factored_levels(component)]
    diagonal = np.array([1.0 if modified else 3.0 ** (len(component.levels) - dimensions)])
    for eigenvalues, _ in factors:
        diagonal = np.outer(diagonal, eigenvalues).ravel()
    # Each product takes the last axis and makes it the first, so every one is a single large matrix product.
    work = b
    for _, eigenvectors in reversed(factors):
        work = eigenvectors.T @ work.reshape(-1, len(eigenvectors)).T
    work = work.reshape(len(diagonal), len(b), -1)
    if len(factors) == len(component.levels):
        work = work / (diagonal + regularization)[:, None, None]
    else:
        work = _eliminate(work, diagonal[:, None, None], modified, regularization)
    for _, eigenvectors in factors:
        work = work.reshape(len(eigenvectors), -1).T @ eigenvectors.T
    return work.reshape(b.shape)


def _eliminate(b: Floats, scale: Floats, modified: bool, regularization: float) -> Floats:
    """Solve (scale R + λI) c = b along the last axis, in time proportional to its length.

    c minimises ½ scale ∫u² + ½ λ|c|² - b·c. Coarser hats are straight across a hat's support, so they meet it and
    its descendants only through u's values at the two ends. Going from fine to coarse, each support's cost is reduced
    to a quadratic in those two, with matrix [[ll, lr], [lr, rr]] and linear part (gl, gr).
    """
    top = b.shape[-1].bit_length()
    ll = rr = scale * np.full(1 << top, 1 / (3 << top))
    lr, gl = ll / 2, np.zeros(1 << top)
    gr, steps = gl, []
    for level in range(top, 0, -1):
        count = 1 << (level - 1)
        left, right = np.zeros(count), np.zeros(count)  # the hat at its support's ends; it is 1 in the middle
        if modified:
            left[0] = right[-1] = min(level, 2)
        # The two halves joined: a tridiagonal quadratic in the left, middle and right values.
        ll, lm, mm, mr, rr = ll[..., ::2], lr[..., ::2], rr[..., ::2] + ll[..., 1::2], lr[..., 1::2], rr[..., 1::2]
        gl, gm, gr = gl[..., ::2], gr[..., ::2] + gl[..., 1::2], gr[..., 1::2]
        pull_left, pull_middle, pull_right = ll * left + lm, lm * left + mm + mr * right, mr + rr * right
        pivot = left * pull_left + pull_middle + right * pull_right + regularization
        to_left, to_right = pull_left + pull_middle / 2, pull_right + pull_middle / 2
        free = (b[..., count - 1 : 2 * count - 1] + left * gl + gm + right * gr) / pivot
        ll, rr = ll + lm + mm / 4 - to_left**2 / pivot, rr + mr + mm / 4 - to_right**2 / pivot
        lr = (lm + mr) / 2 + mm / 4 - to_left * to_right / pivot
        gl, gr = gl + gm / 2 - to_left * free, gr + gm / 2 - to_right * free
        steps.append((free, to_left / pivot, to_right / pivot, left, right))

    nodal, alphas = np.zeros((*b.shape[:-1], 2)), []
    for free, to_left, to_right, left, right in reversed(steps):
        alphas.append(alpha := free - to_left * nodal[..., :-1] - to_right * nodal[..., 1:])
        finer = np.empty((*b.shape[:-1], 2 * nodal.shape[-1] - 1))
        finer[..., ::2], finer[..., 1::2] = nodal, (nodal[..., :-1] + nodal[..., 1:]) / 2 + alpha
        finer[..., 0] += left[0] * alpha[..., 0]
        finer[..., -1] += right[-1] * alpha[..., -1]
        nodal = finer
    return np.concatenate(alphas, axis=-1)
