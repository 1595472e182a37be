"""Slow, plain references for the pass, and the cases that every back end is checked on."""

from math import prod

import numpy as np

from loftline import dab
from loftline.basis.extraction import extraction
from loftline.spec import Axis

SMOOTHNESS = [(degree, continuity) for degree in range(1, 8) for continuity in range((degree + 1) // 2)]

# (cells, degree, continuity) along each axis.
CASES = [
    [],
    *[[(3, *smoothness)] for smoothness in SMOOTHNESS],
    [(1, 3, 1)],
    [(3, 3, 1), (4, 3, 1)],
    [(1, 3, 1), (3, 3, 1)],
    [(2, 3, 1), (1, 3, 1)],
    [(2, 2, 0), (3, 5, 2)],
    [(2, 7, 3), (2, 4, 1)],
    [(2, 3, 1), (3, 3, 1), (2, 3, 1)],
    [(2, 6, 1), (1, 3, 1), (2, 1, 0)],
]


def random_axes(rng, case):
    return tuple(
        Axis(input=k, knots=tuple(np.cumsum(rng.uniform(0.5, 2, cells + 1))), degree=degree, continuity=continuity)
        for k, (cells, degree, continuity) in enumerate(case)
    )


def local_shape(axes):
    return (*(axis.cells for axis in axes), *(axis.order for axis in axes))


def random_weights(rng, shape):
    return rng.uniform(0.1, 10, shape) * (rng.random(shape) < 0.7)


def axis_extraction(axis):
    """E for a whole axis, as (cells, order, B-splines)."""
    matrix = np.zeros((axis.cells, axis.order, axis.size))
    for cell, block in enumerate(extraction(axis)):
        matrix[cell, :, cell * axis.step :][:, : axis.order] = block
    return matrix


def expand(axes, reduced):
    for axis in axes:
        reduced = np.tensordot(reduced, axis_extraction(axis), (0, 2))
    return reduced.transpose(*range(0, 2 * len(axes), 2), *range(1, 2 * len(axes), 2))


def reduce(axes, local, weights):
    """Weighted least squares along each axis in turn, a whole line at a time."""
    rank = len(axes)
    order = [k + side * rank for k in range(rank) for side in (0, 1)]
    weights = np.broadcast_to(weights.reshape(weights.shape + (1,) * rank), local.shape).transpose(order)
    values = local.transpose(order)
    for axis in axes:
        matrix = axis_extraction(axis)
        rest = values.shape[2:]
        lines, line_weights = values.reshape(axis.cells, axis.order, -1), weights[:, 0].reshape(axis.cells, -1)
        carried = line_weights.T @ matrix.any(axis=1)
        # A zero weight is the limit of a small one, with zeros equal: a knot's own weights are all that it sees.
        knot = np.arange(axis.cells)[:, None] + (np.arange(axis.order) > axis.degree // 2)
        padded = np.pad(line_weights, ((1, 1), (0, 0)))
        at_knot = (padded[:-1] + padded[1:])[knot]
        rows = np.where(at_knot > 0, line_weights[:, None], 1.0)
        free = (np.arange(axis.order) > axis.continuity) & (np.arange(axis.order) < axis.step)
        rows[:, free] = 1.0
        rows = np.sqrt(rows.reshape(-1, lines.shape[2]).T)
        solvers = np.linalg.pinv(rows[:, :, None] * matrix.reshape(-1, axis.size))
        values = np.einsum("lcr,lr,rl->lc", solvers, rows, lines.reshape(-1, lines.shape[2])).reshape(*rest, -1)
        weights = carried.reshape(*rest, -1)
    return values


class Problem:
    """Several random splines in one set of flat arrays, and what a whole pass must make of them."""

    def __init__(self, cases, seed=0):
        rng = np.random.default_rng(seed)
        splines, parts = [], []
        offset = local_offset = first_cell = 0
        for case in cases:
            axes = random_axes(rng, case)
            local = rng.normal(size=local_shape(axes))
            weights = np.asarray(random_weights(rng, local.shape[: len(axes)]))
            reduced = reduce(axes, local, weights)
            splines.append((axes, offset, local_offset, first_cell))
            parts.append((local, weights, reduced, expand(axes, reduced)))
            offset += prod(axis.size for axis in axes)
            local_offset += local.size
            first_cell += weights.size
        self.plan = dab.plan_passes(splines)
        self.vertices = np.arange(dab.vertex_count(self.plan))
        self.local, self.weights, self.reduced, self.smooth = (
            np.concatenate([array.ravel() for array in arrays]) for arrays in zip(*parts, strict=True)
        )


def constraints(axes):
    """A, with A b = 0 when derivatives up to each axis's continuity agree across every face."""
    shape = local_shape(axes)
    unit = np.eye(prod(shape)).reshape(*shape, -1)
    return np.concatenate([np.empty((0, prod(shape))), *(jump.reshape(-1, prod(shape)) for jump in jumps(axes, unit))])


def jumps(axes, local):
    """Differences between the derivatives on the two sides of every face, in units of the narrower cell."""
    for k, axis in enumerate(axes):
        lines, widths = np.moveaxis(local, (k, len(axes) + k), (0, 1)), np.diff(axis.knots)
        for knot in range(1, axis.cells):
            left, right = widths[knot - 1 : knot + 1].min() / widths[knot - 1 : knot + 1]
            for order in range(axis.continuity + 1):
                below, above = np.diff(lines[knot - 1], order, axis=0)[-1], np.diff(lines[knot], order, axis=0)[0]
                yield below * left**order - above * right**order


def options(axes):
    return {"knots": [axis.knots for axis in axes], "continuity": [axis.continuity for axis in axes]}
