"""The links between an axis's B-splines, the Bernstein polynomials of its cells, and a coarser axis's B-splines."""

from math import comb

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.spec import Axis

BLOSSOM_ROWS = 4096  # are worked out together, which bounds the temporary arrays


def knot_vector(axis: Axis) -> Floats:
    """The clamped knot vector, as SciPy and CasADi take it."""
    return np.repeat(axis.knots, [axis.order, *[axis.step] * (axis.cells - 1), axis.order])


def extraction(axis: Axis) -> Floats:
    """E, shaped (cells, order, order): cell k's Bernstein coefficients are E[k] @ c[k * step :][:order].

    Bernstein coefficient j is the spline's blossom at j copies of the cell's upper knot and the rest its lower one.
    """
    edges, upper = np.asarray(axis.knots), np.arange(axis.order)[:, None] > np.arange(axis.degree)
    at = np.where(upper, edges[1:, None, None], edges[:-1, None, None]).reshape(-1, axis.degree)
    return _blossoms(axis, np.arange(axis.cells).repeat(axis.order), at).reshape(axis.cells, axis.order, axis.order)


def refinement(coarse: Axis, fine: Axis) -> tuple[Ints, Floats]:
    """Knot insertion: the fine B-spline coefficient i of a coarse spline c is weights[i] @ c[first[i] :][:order].

    The coarse axis has some of the fine one's knots, no less continuity, and its degree unless it is a single cell.
    Coefficient i is the blossom at the inner knots of fine B-spline i.
    """
    vector = knot_vector(fine)
    at = np.lib.stride_tricks.sliding_window_view(vector[1:-1], fine.degree)
    cells = np.searchsorted(coarse.knots[1:-1], vector[: fine.size], "right")
    if coarse.degree == fine.degree:
        return cells * coarse.step, _blossoms(coarse, cells, at)
    rise = fine.degree - coarse.degree
    elevation = [
        [
            comb(coarse.degree, j) * comb(rise, i - j) / comb(fine.degree, i) if i >= j else 0
            for j in range(coarse.order)
        ]
        for i in range(fine.order)
    ]
    return cells, _blossoms(Axis(fine.input, coarse.knots, fine.degree, 0), cells, at) @ np.array(elevation)


def _blossoms(axis: Axis, cells: Ints, at: Floats) -> Floats:
    """For each of these cells, its B-splines' blossoms at one row of `at`."""
    vector, runs = knot_vector(axis), [slice(k, k + BLOSSOM_ROWS) for k in range(0, len(cells), BLOSSOM_ROWS)]
    windows = (vector[axis.step * cells[run, None] + np.arange(2 * axis.order)] for run in runs)
    return np.concatenate([_de_boor(axis, window, at[run]) for window, run in zip(windows, runs, strict=True)])


def _de_boor(axis: Axis, window: Floats, at: Floats) -> Floats:
    blend = np.tile(np.eye(axis.order), (len(at), 1, 1))
    for level in range(1, axis.order):
        for k in range(axis.degree, level - 1, -1):
            left, right = window[:, k], window[:, k + axis.order - level]
            share = ((at[:, axis.degree - level] - left) / (right - left))[:, None]
            blend[:, k] = (1 - share) * blend[:, k - 1] + share * blend[:, k]
    return np.ascontiguousarray(blend[:, axis.degree])
