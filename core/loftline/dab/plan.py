"""A set of splines as arrays that the pass's kernels can read. Their types are the same for every model."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loftline.arrays import Floats, Ints, Records
from loftline.spec import Axis
from loftline.spec.limits import MAX_SPLINE_INPUTS

PlacedSpline = tuple[tuple[Axis, ...], int, int, int]  # axes, offset, local_offset, first_cell

# Columns of an axis table. A cell's first LOWER coefficients belong to its lower vertex, and SHARED is continuity + 1.
COLUMNS = 8
CELLS, ORDER, LOWER, SHARED, FIRST_KNOT, CELL_STRIDE, LOCAL_STRIDE, REDUCED_STRIDE = range(COLUMNS)

SPLINE = np.dtype(
    [
        *[(name, "i8") for name in ("offset", "local_offset", "first_cell", "first_vertex", "rank", "block", "cubic")],
        ("axes", "i8", (MAX_SPLINE_INPUTS, COLUMNS)),
    ],
    align=True,
)

Spline = Any  # one SPLINE record

# A vertex's addresses, and two copies each of its values and weights.
SCRATCH_ROWS = 5


class Plan(NamedTuple):
    splines: Records
    spline_of_cell: NDArray[np.int32]
    spline_of_vertex: NDArray[np.int32]
    widths: Floats  # (knots, 2): of the cells below and above each knot, as fractions of their sum


class Grid(NamedTuple):
    """One spline alone, with nothing kept for each cell or vertex."""

    axes: Ints  # (rank, columns)
    widths: Floats


def plan_passes(splines: Sequence[PlacedSpline]) -> Plan:
    """Vertices are numbered spline by spline, in C order of (cells + 1) along each axis."""
    first_knot, widths = _knot_table([axis for axes, *_ in splines for axis in axes])
    cells = [prod(axis.cells for axis in axes) for axes, *_ in splines]
    vertices = [prod(axis.cells + 1 for axis in axes) for axes, *_ in splines]
    records = np.zeros(len(splines), SPLINE)
    spline_of_cell = np.zeros(max((s[3] + count for s, count in zip(splines, cells, strict=True)), default=0), np.int32)
    first_vertex = 0
    for number, (axes, offset, local_offset, first_cell) in enumerate(splines):
        block = prod(axis.order for axis in axes)
        cubic = all((axis.degree, axis.continuity) == (3, 1) for axis in axes)
        table = _axis_table(axes, first_knot)
        records[number] = offset, local_offset, first_cell, first_vertex, len(axes), block, cubic, table
        spline_of_cell[first_cell : first_cell + cells[number]] = number
        first_vertex += vertices[number]
    spline_of_vertex = np.repeat(np.arange(len(splines), dtype=np.int32), vertices)
    return Plan(records, spline_of_cell, spline_of_vertex, widths)


def vertex_count(plan: Plan) -> int:
    return len(plan.spline_of_vertex)


def new_scratch(plan: Plan) -> Floats:
    """Working space for `project_vertices`. Each thread needs its own."""
    return np.empty((SCRATCH_ROWS, plan.splines["block"].max(initial=1) + MAX_SPLINE_INPUTS))


def describe(axes: tuple[Axis, ...]) -> Grid:
    first_knot, widths = _knot_table(axes)
    return Grid(_axis_table(axes, first_knot)[: len(axes)], widths)


def _knot_table(axes: Sequence[Axis]) -> tuple[dict[Axis, int], Floats]:
    distinct = dict.fromkeys(axes)
    starts = accumulate((axis.cells + 1 for axis in distinct), initial=0)
    widths = np.concatenate([np.empty((0, 2)), *map(_relative_widths, distinct)])
    return dict(zip(distinct, starts, strict=False)), widths


def _relative_widths(axis: Axis) -> Floats:
    widths = np.concatenate([[0.0], np.diff(axis.knots), [0.0]])
    pairs = np.column_stack([widths[:-1], widths[1:]])
    pairs /= pairs.sum(axis=1, keepdims=True)
    return pairs


def _axis_table(axes: tuple[Axis, ...], first_knot: dict[Axis, int]) -> Ints:
    table = np.zeros(SPLINE["axes"].shape, np.int64)
    for k, axis in enumerate(axes):
        later = axes[k + 1 :]
        strides = prod(a.cells for a in later), prod(a.order for a in later), prod(a.size for a in later)
        table[k] = axis.cells, axis.order, axis.degree // 2 + 1, axis.continuity + 1, first_knot[axis], *strides
    return table
