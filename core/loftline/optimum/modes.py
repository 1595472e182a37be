"""An axis's splines as modes, from the constant to the roughest."""

from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.basis.extraction import extraction
from loftline.spec import Axis

# Roughness is the integral of f'^2 + (BENDING_LENGTH f'')^2 over the range, scaled to 1. Beyond the data, a trend
# therefore goes on for about this share of the range, then levels off.
BENDING_LENGTH = 0.15
# A cell narrower than this share of the mean counts as that wide, or its stiffness would swamp all rounding.
MIN_RELATIVE_WIDTH = 0.05


class Modes(NamedTuple):
    shapes: Floats  # (size, size): each column holds a mode's B-spline coefficients; its mean square is 1
    analysis: Floats  # the inverse: from coefficients to the modes' amplitudes
    log_roughness: Floats  # relative to the first mode after the constant; 0 for the constant


@lru_cache(maxsize=32)
def axis_modes(axis: Axis) -> Modes:
    widths = np.diff(axis.knots) / (axis.knots[-1] - axis.knots[0])
    widths = np.maximum(widths, MIN_RELATIVE_WIDTH / axis.cells)[:, None, None]
    value, slope, bend = (_bernstein_products(axis.degree, derivative) for derivative in range(3))
    mass = _assemble(axis, value * widths)
    stiffness = _assemble(axis, slope / widths + BENDING_LENGTH**2 * bend / widths**3)
    whiten = np.linalg.inv(np.linalg.cholesky(mass))
    roughness, rotation = np.linalg.eigh(whiten @ stiffness @ whiten.T)
    shapes = whiten.T @ rotation
    roughness = np.maximum(roughness, 1.0)  # all but the constant's exceed it anyway, unless lost to rounding
    return Modes(shapes, shapes.T @ mass, np.r_[0.0, np.log(roughness[1:] / roughness[1])])


def along_axes(matrices: list[Floats], array: Floats) -> Floats:
    """The Kronecker product of square matrices times `array`, a vector or a matrix."""
    result, before = array, 1
    for matrix in matrices:
        result = matrix @ result.reshape(before, len(matrix), -1)
        before *= len(matrix)
    return result.reshape(array.shape)


def _bernstein_products(degree: int, derivative: int) -> Floats:
    """Integrals over [0, 1] of the products of the Bernstein polynomials' derivatives."""
    lower = degree - derivative
    if lower < 0:
        return np.zeros((degree + 1, degree + 1))
    k = range(lower + 1)
    products = np.array([[comb(lower, i) * comb(lower, j) / comb(2 * lower, i + j) for j in k] for i in k])
    difference = np.diff(np.eye(degree + 1), derivative, axis=0) * np.prod(np.arange(lower + 1, degree + 1))
    integrals: Floats = difference.T @ products @ difference / (2 * lower + 1)
    return integrals


def _assemble(axis: Axis, by_cell: Floats) -> Floats:
    blocks = extraction(axis)
    indices = axis.step * np.arange(axis.cells)[:, None] + np.arange(axis.order)
    matrix = np.zeros((axis.size, axis.size))
    np.add.at(matrix, (indices[:, :, None], indices[:, None, :]), blocks.transpose(0, 2, 1) @ by_cell @ blocks)
    return matrix
