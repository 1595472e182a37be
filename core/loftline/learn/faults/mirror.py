"""A reversed surface deflects the other way, which for a lopsided effect is not the same as a gain of -1.

So once a control's gain is negative, each spline in that control becomes f'(u) = 2 f(n) - f(2 n - u), with n its
neutral. A gain of -1 on f' is f at the opposite deflection.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.extraction import extraction
from loftline.basis.layout import Layout, PlacedTerm
from loftline.basis.row import bernstein_basis, find_cell
from loftline.jit import kernel
from loftline.learn import tuning
from loftline.spec import Axis


def mirrored_terms(layout: Layout, output: int, control: int) -> Iterator[tuple[PlacedTerm, int]]:
    """Each spline of one output in this control, and which of its axes that is."""
    for placed in layout.terms:
        inputs = [axis.input for axis in placed.term.axes]
        if placed.output == output and control in inputs and control not in placed.term.multipliers:
            yield placed, inputs.index(control)


def mirror(layout: Layout, output: int, control: int, coefficients: Floats) -> Floats:
    """Mirror a copy of one output's B-spline coefficients, which lie along the first axis."""
    result, first = coefficients.copy(), layout.spans[output].start
    for placed, k in mirrored_terms(layout, output, control):
        own, axis = result[placed.span.start - first : placed.span.stop - first], placed.term.axes[k]
        lines = own.reshape(int(np.prod(placed.term.shape[:k])), axis.size, -1)
        # Detail that is finer than any coarse level could be is learnt again.
        lines[:] = _along(axis, layout.neutral[control]) @ lines if axis.size <= tuning.COARSE_SIZE else 0.0
    return result


def opposite_cells(axis: Axis, neutral: float) -> Ints:
    """For each cell, the one that holds its centre's mirror image, or the nearest."""
    knots = np.array(axis.knots)
    cells: Ints = np.searchsorted(knots[1:-1], 2 * neutral - (knots[:-1] + knots[1:]) / 2)
    return cells


@lru_cache(maxsize=32)
def _along(axis: Axis, neutral: float) -> Floats:
    """Exact where the knots are symmetric about neutral, and otherwise the nearest spline."""
    knots = np.array(axis.knots)
    u = (knots[:-1, None] + np.diff(knots)[:, None] * np.linspace(0, 1, 2 * axis.order)).ravel()
    at = np.concatenate([u, 2 * neutral - u, [neutral]])
    rows = np.zeros((len(at), axis.size))
    _fill_rows(knots, extraction(axis), axis.step, at, np.zeros((2, axis.order)), rows)
    here, there = rows[: len(u)], 2 * rows[-1] - rows[len(u) : -1]
    matrix: Floats = np.linalg.solve(here.T @ here, here.T @ there).astype(np.float64)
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
