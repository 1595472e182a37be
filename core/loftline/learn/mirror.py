"""A reversed surface deflects the other way, which for a lopsided effect is not the same as a gain of -1.

So once a control's gain is negative, each spline in that control becomes f'(u) = 2 f(n) - f(2 n - u), with n its
neutral. A gain of -1 on f' is f at the opposite deflection.
"""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.extraction import extraction
from loftline.basis.layout import Layout
from loftline.basis.row import bernstein_basis, find_cell
from loftline.jit import kernel
from loftline.optimum.modes import along_axes
from loftline.spec import Axis


def mirror_matrix(layout: Layout, output: int, control: int) -> Floats | None:
    """What mirrors one output's parameters, or None if no spline of it has the control as an axis."""
    head = 1 + len(layout.spec.slopes[output])
    size = head + layout.spans[output].stop - layout.spans[output].start
    matrix, found = np.eye(size), False
    for placed in layout.terms:
        axes = placed.term.axes
        if placed.output != output or control in placed.term.multipliers or all(a.input != control for a in axes):
            continue
        factors = [_along(a, layout.neutral[control]) if a.input == control else np.eye(a.size) for a in axes]
        start = head + placed.offset - layout.spans[output].start
        block = slice(start, start + placed.span.stop - placed.span.start)
        matrix[block, block], found = along_axes(factors, matrix[block, block].copy()), True
    return matrix if found else None


def _along(axis: Axis, neutral: float) -> Floats:
    """Exact where the knots are symmetric about neutral, and otherwise the nearest spline."""
    knots = np.array(axis.knots)
    u = (knots[:-1, None] + np.diff(knots)[:, None] * np.linspace(0, 1, 2 * axis.order)).ravel()
    at = np.concatenate([u, 2 * neutral - u, [neutral]])
    rows = np.zeros((len(at), axis.size))
    _fill_rows(knots, extraction(axis), axis.step, at, np.zeros((2, axis.order)), rows)
    matrix: Floats = np.linalg.lstsq(rows[: len(u)], 2 * rows[-1] - rows[len(u) : -1])[0].astype(np.float64)
    return matrix


@kernel
def _fill_rows(knots: Floats, blocks: Floats, step: int, at: Floats, bernstein: Floats, rows: Floats) -> None:
    order = bernstein.shape[1]
    for row in range(len(at)):
        cell = find_cell(knots, 0, len(knots) - 1, at[row])
        bernstein_basis(order, (at[row] - knots[cell]) / (knots[cell + 1] - knots[cell]), 1.0, bernstein)
        for j in range(order):
            for k in range(order):
                rows[row, cell * step + k] += bernstein[0, j] * blocks[cell, j, k]
