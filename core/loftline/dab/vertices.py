"""The pass, one vertex at a time.

A vertex's coefficients are gathered into one block. Each step reduces the block's leading axis and moves it to the
back, so that every step is one flat loop over contiguous rows. Feeding back takes the same steps in reverse.
"""

import numpy as np
from numpy import uint64

from loftline.arrays import Floats, Ints
from loftline.dab.cubic import plain_order, project_cubic
from loftline.dab.indices import CUBIC_LINE, Line, line_at, list_coefficients, peel, reduced_at, repeat_shifted, rows_at
from loftline.dab.line import join, split
from loftline.dab.plan import CELL_STRIDE, CELLS, FIRST_KNOT, LOCAL_STRIDE, ORDER, Plan, Spline
from loftline.dab.small import project_curve, project_surface
from loftline.dab.strided import copy, read, write
from loftline.jit import inline, kernel

# An address holds a cell's number above a coefficient's, both counted from the start of their spline.
ADDRESS_BITS = 32
ADDRESS_MASK = (1 << ADDRESS_BITS) - 1

Block = tuple[Floats, Floats]  # values, and a weight for each


@kernel
def project_vertices(
    plan: Plan, local: Floats, weights: Floats, vertices: Ints, reduced: Floats, feed_back: bool, scratch: Floats
) -> None:
    """Write these vertices' B-spline coefficients c into `reduced` and, if `feed_back`, E c into `local`.

    There is a weight for each cell, from 0 to 1e300. Threads may work on different vertices of the same arrays.
    """
    for vertex in vertices:
        spline = plan.splines[uint64(plan.spline_of_vertex[uint64(vertex)])]
        own = vertex - spline["first_vertex"]
        if spline["cubic"] and spline["rank"] == 2:
            project_surface(spline, plan.widths, own, local, weights, reduced, feed_back)
        elif spline["cubic"] and spline["rank"] == 1:
            project_curve(spline, plan.widths, own, local, weights, reduced, feed_back)
        elif spline["rank"] == 0:
            reduced[spline["offset"]] = local[spline["local_offset"]]
        elif spline["cubic"]:
            order = plain_order(spline["rank"])
            project_cubic(spline, plan.widths, own, local, weights, reduced, feed_back, scratch, order)
        else:
            _project_any(spline, plan.widths, own, local, weights, reduced, feed_back, scratch)


@kernel
def _project_any(
    spline: Spline,
    widths: Floats,
    vertex: int,
    local: Floats,
    weights: Floats,
    reduced: Floats,
    feed_back: bool,
    scratch: Floats,
) -> None:
    axes, rank, local_offset, first_cell = spline["axes"], spline["rank"], spline["local_offset"], spline["first_cell"]
    addresses = scratch[0].view(np.int64)
    knots = addresses[spline["block"] :]
    block, spare = (scratch[1], scratch[2]), (scratch[3], scratch[4])
    size = owned = _list_addresses(axes, rank, spline["block"], vertex, addresses, knots)
    for i in range(owned):
        block[0][i] = local[uint64(local_offset + (addresses[i] & ADDRESS_MASK))]
        block[1][i] = weights[uint64(first_cell + (addresses[i] >> ADDRESS_BITS))]

    for k in range(rank):
        line, row = line_at(axes[k], knots[k]), axes[k, FIRST_KNOT] + knots[k]
        lines = peel(size, line[0] + line[1])[0]
        if line == CUBIC_LINE:
            reduce_axis(CUBIC_LINE, widths[row, 0], widths[row, 1], lines, block, spare)
        elif line[0] + line[1] == 2 and not line[2]:
            _interleave(block[0], spare[0], lines)
            _interleave(block[1], spare[1], lines)
        else:
            reduce_axis(line, widths[row, 0], widths[row, 1], lines, block, spare)
        block, spare, size = spare, block, lines * (line[0] + line[1] - line[2])

    values, other, places = block[0], spare[0], spare[1].view(np.int64)
    for i in range(list_coefficients(axes, rank, spline["offset"], vertex, places, 0)):
        reduced[uint64(places[i])] = values[i]
    if not feed_back:
        return

    for k in range(rank - 1, -1, -1):
        line, row = line_at(axes[k], knots[k]), axes[k, FIRST_KNOT] + knots[k]
        lines = peel(size, reduced_at(axes[k], knots[k])[1])[0]
        if line == CUBIC_LINE:
            expand_axis(CUBIC_LINE, widths[row, 0], widths[row, 1], lines, values, other)
        elif line[0] + line[1] == 2 and not line[2]:
            _separate(values, other, lines)
        else:
            expand_axis(line, widths[row, 0], widths[row, 1], lines, values, other)
        values, other, size = other, values, lines * (line[0] + line[1])
    for i in range(owned):
        local[uint64(local_offset + (addresses[i] & ADDRESS_MASK))] = values[i]


@inline
def _list_addresses(axes: Ints, rank: int, block: int, vertex: int, addresses: Ints, knots: Ints) -> int:
    """Write a vertex's knot on each axis and its Bernstein coefficients' addresses in C order, and count those."""
    size = 1
    addresses[0] = 0
    for k in range(rank - 1, -1, -1):
        axis = axes[k]
        vertex, knots[k] = peel(vertex, axis[CELLS] + 1)
        left, right = rows_at(axis, knots[k])
        next_cell = axis[CELL_STRIDE] * ((1 << ADDRESS_BITS) + block)
        for row in range(left + right - 1, -1, -1):  # the first row last, since the others are made from it
            cell, index = (knots[k] - 1, axis[ORDER] - left + row) if row < left else (knots[k], row - left)
            repeat_shifted(addresses, 0, size, row, cell * next_cell + index * axis[LOCAL_STRIDE])
        size *= left + right
    return size


@inline
def reduce_axis(line: Line, below: float, above: float, lines: int, source: Block, target: Block) -> None:
    """From (Bernstein rows, lines) to (lines, B-spline rows). Shared rows carry on both weights, others their own."""
    left, right, shared = line
    count = left + right - shared
    for row in range(left + right):
        if not left - shared <= row < left + shared:
            to = row if row < left else row - shared
            copy(source[0], row * lines, 1, target[0], to, count, lines)
            copy(source[1], row * lines, 1, target[1], to, count, lines)
    for i in range(lines if shared else 0):
        at, to = left * lines + i, i * count + left - shared
        left_weight, right_weight = source[1][uint64(at - lines)], source[1][uint64(at)]
        left_side, right_side = read(source[0], at - lines, -lines, shared), read(source[0], at, lines, shared)
        write(target[0], to, 1, shared, join(shared, below, above, left_weight, right_weight, left_side, right_side))
        total = left_weight + right_weight
        write(target[1], to, 1, shared, (total, total, total, total))


@inline
def expand_axis(line: Line, below: float, above: float, lines: int, source: Floats, target: Floats) -> None:
    """From (lines, B-spline rows) to (Bernstein rows, lines)."""
    left, right, shared = line
    count = left + right - shared
    for row in range(left + right):
        if not left - shared <= row < left + shared:
            copy(source, row if row < left else row - shared, count, target, row * lines, 1, lines)
    for i in range(lines if shared else 0):
        left_side, right_side = split(shared, below, above, read(source, i * count + left - shared, 1, shared))
        write(target, (left - 1) * lines + i, -lines, shared, left_side)
        write(target, left * lines + i, lines, shared, right_side)


@inline
def _interleave(source: Floats, target: Floats, lines: int) -> None:
    """All that `reduce_axis` does at a cubic's boundary, as a loop that vectorises."""
    for i in range(lines):
        write(target, 2 * i, 1, 2, read(source, i, lines, 2))


@inline
def _separate(source: Floats, target: Floats, lines: int) -> None:
    for i in range(lines):
        write(target, i, lines, 2, read(source, 2 * i, 1, 2))
