"""Where the parts of any vertex of one spline lie in the flat arrays.

Every vertex is treated as an inner one: an origin, plus offsets that all vertices share. An element *needs* a set of
the cells around the vertex, with bit 2k for the one below along axis k and bit 2k + 1 for the one above. At a
boundary some are *absent*, and the elements that need them are skipped.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from loftline.arrays import Ints
from loftline.dab.plan import CELL_STRIDE, CELLS, FIRST_KNOT, LOCAL_STRIDE, LOWER, ORDER, REDUCED_STRIDE, SHARED

# Columns of a vertex's header: its origin in each array, its absent cells, then its row of `widths` for each axis.
LOCAL, WEIGHTS, REDUCED, ABSENT, KNOTS = range(5)


class Part(NamedTuple):
    offsets: Ints
    needs: Ints


def grid_sum(terms: Iterable[Ints]) -> Ints:
    """Every sum of one entry from each term, in C order."""
    return reduce(lambda total, term: (total[:, None] + term).ravel(), terms, np.zeros(1, np.int64))


def sides(axis: Ints) -> Ints:
    """For each Bernstein row of a vertex, 0 if it is in the cell below and 1 if above."""
    return np.repeat([0, 1], [axis[ORDER] - axis[LOWER], axis[LOWER]])


def bernstein_needs(axes: Ints) -> list[Ints]:
    return [1 << (2 * k + sides(axis)) for k, axis in enumerate(axes)]


def reduced_needs(axes: Ints) -> list[Ints]:
    """Shared rows need neither cell: either one gives them a value."""
    counts = zip(axes[:, ORDER] - axes[:, LOWER], axes[:, LOWER], axes[:, SHARED], strict=True)
    return [
        np.repeat([1, 0, 2], [left - both, both, right - both]) << 2 * k for k, (left, right, both) in enumerate(counts)
    ]


def parts(axes: Ints) -> tuple[Part, Part, Part]:
    """A vertex's Bernstein coefficients, its cells' weights and its B-spline coefficients, each in C order."""
    block, steps, pair = axes[:, ORDER].prod(), _cell_steps(axes), np.arange(2)
    local = (
        sides(axis) * step * block + (np.arange(axis[ORDER]) + axis[LOWER]) % axis[ORDER] * axis[LOCAL_STRIDE]
        for axis, step in zip(axes, steps, strict=True)
    )
    reduced = (np.arange(axis[ORDER] - axis[SHARED]) * axis[REDUCED_STRIDE] for axis in axes)
    return (
        Part(grid_sum(local), grid_sum(bernstein_needs(axes))),
        Part(grid_sum(pair * step for step in steps), grid_sum(1 << (2 * k + pair) for k in range(len(axes)))),
        Part(grid_sum(reduced), grid_sum(reduced_needs(axes))),
    )


def headers(axes: Ints, vertices: Ints) -> Ints:
    """A row for each of these vertices. Origins count from the start of the spline."""
    table = np.zeros((len(vertices), KNOTS + len(axes)), np.int64)
    for k, (axis, step) in reversed(list(enumerate(zip(axes, _cell_steps(axes), strict=True)))):
        vertices, knot = np.divmod(vertices, axis[CELLS] + 1)
        table[:, WEIGHTS] += (knot - 1) * step
        table[:, REDUCED] += ((knot - 1) * (axis[ORDER] - axis[SHARED]) + axis[LOWER]) * axis[REDUCED_STRIDE]
        table[:, ABSENT] |= ((knot == 0) + 2 * (knot == axis[CELLS])) << 2 * k
        table[:, KNOTS + k] = axis[FIRST_KNOT] + knot
    table[:, LOCAL] = table[:, WEIGHTS] * axes[:, ORDER].prod()
    return table


def _cell_steps(axes: Ints) -> Ints:
    """Zero along an axis of one cell, which keeps every offset smaller than the spline."""
    return np.where(axes[:, CELLS] > 1, axes[:, CELL_STRIDE], 0)
