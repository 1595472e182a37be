"""One axis's B-splines at many rows."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from loftline.arrays import Floats, Ints
from loftline.basis.extraction import extraction
from loftline.basis.row import bernstein_basis, find_cell
from loftline.jit import inline, kernel
from loftline.spec import Axis

_extraction = lru_cache(maxsize=32)(extraction)


def place(axis: Axis, x: Floats, basis: Floats, column: int) -> Ints:
    """Each row's cell. The B-splines that are not zero there go into `basis`, from `column` on."""
    cells, bernstein = np.empty(len(x), np.int64), np.zeros((2, axis.order))
    _place(np.array(axis.knots), _extraction(axis), x, axis.input, cells, basis, column, bernstein)
    return cells


def axis_design(axis: Axis, x: Floats) -> csr_array:
    """One axis's B-splines at these rows."""
    basis = np.empty((len(x), axis.order))
    columns = axis.step * place(axis, x, basis, 0)[:, None] + np.arange(axis.order)
    return csr_array((basis.ravel(), columns.ravel(), axis.order * np.arange(len(x) + 1)), (len(x), axis.size))


@kernel
def _place(
    knots: Floats, blocks: Floats, x: Floats, index: int, cells: Ints, basis: Floats, column: int, bernstein: Floats
) -> None:
    order = blocks.shape[1]
    for row in range(len(x)):
        cell = cells[row] = find_cell(knots, 0, len(blocks), x[row, index])
        t = (x[row, index] - knots[cell]) / (knots[cell + 1] - knots[cell])
        if order == 4:  # a constant lets the compiler unroll the usual case
            _bsplines(4, t, blocks[cell], bernstein, basis[row, column:])
        else:
            _bsplines(order, t, blocks[cell], bernstein, basis[row, column:])


@inline
def _bsplines(order: int, t: float, block: Floats, bernstein: Floats, out: Floats) -> None:
    bernstein_basis(order, t, 1.0, bernstein)
    for k in range(order):
        value = 0.0
        for j in range(order):
            value += block[j, k] * bernstein[0, j]
        out[k] = value
