"""An axis's splines as modes, from the constant to the roughest."""

from collections.abc import Sequence
from functools import lru_cache
from math import comb
from typing import Any, NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.basis.extraction import extraction, knot_vector
from loftline.spec import Axis

# Roughness is the integral of f'^2 + (BENDING_LENGTH f'')^2 over the range, scaled to 1. Beyond the data, a trend
# therefore goes on for about this share of the range, then levels off.
BENDING_LENGTH = 0.15
# A cell narrower than this share of the mean counts as that wide, or its stiffness would swamp all rounding.
MIN_RELATIVE_WIDTH = 0.05
# An axis with more B-splines has cosines for modes: the eigenproblem costs their number cubed, and loses its digits.
MAX_EXACT_MODES = 1400

Linear = Any  # a matrix, or a SciPy LinearOperator


class Modes(NamedTuple):
    shapes: Linear  # (size, size): each column holds a mode's B-spline coefficients; its mean square is 1
    analysis: Floats  # the inverse: from coefficients to the modes' amplitudes. Empty past MAX_EXACT_MODES
    log_roughness: Floats  # relative to the first mode after the constant; 0 for the constant


@lru_cache(maxsize=32)
def axis_modes(axis: Axis) -> Modes:
    if axis.size > MAX_EXACT_MODES:
        return _cosine_modes(axis)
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


def along_axes(matrices: Sequence[Linear], array: Floats) -> Floats:
    """The Kronecker product of square matrices times `array`, a vector or a matrix."""
    result, before = array, 1
    for matrix in matrices:
        size = matrix.shape[0]
        if array.ndim == 1:  # one product an axis, each of which moves its axis from first to last
            lines = result.reshape(size, -1)
            result = lines.T @ matrix.T if isinstance(matrix, np.ndarray) else (matrix @ lines).T
        else:
            result = matrix @ result.reshape(before, size, -1)
        before *= size
    return result.reshape(array.shape)


def _cosine_modes(axis: Axis) -> Modes:
    """Cosines over the cell number, which are what the exact modes of even cells tend to."""
    # Imported here, as few specs need them and a server's start would wait for them.
    from scipy.fft import dct, idct
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator

    # The transform gives values at even steps. A coefficient is the value at its own centre, which lies between them.
    size, ends = axis.size, axis.continuity + 1
    even = Axis(axis.input, tuple(map(float, range(axis.cells + 1))), axis.degree, axis.continuity)
    centres = np.lib.stride_tricks.sliding_window_view(knot_vector(even)[1:-1], axis.degree).mean(axis=1)
    steps = (np.arange(size) - (size - 1) / 2) / axis.step + axis.cells / 2
    steps[:ends], steps[-ends:] = centres[:ends], centres[-ends:]
    position = np.interp(centres, steps, np.arange(size))
    below = np.minimum(position.astype(int), size - 2)
    shares = np.sqrt(size) * np.r_[1 + below - position, position - below]
    blend = csr_array((shares, (np.tile(np.arange(size), 2), np.r_[below, below + 1])))

    def forwards(modes: Floats) -> Any:
        return blend @ idct(modes, axis=0, norm="ortho")

    def backwards(sums: Floats) -> Any:
        return dct(blend.T @ sums, axis=0, norm="ortho")

    shapes = LinearOperator((size, size), forwards, backwards, forwards, np.float64, backwards)
    waves = (np.pi * np.arange(1, size)) ** 2
    roughness = waves * (1 + BENDING_LENGTH**2 * waves)
    return Modes(shapes, np.zeros((0, size)), np.r_[0.0, np.log(roughness / roughness[0])])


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
