"""The pass over a whole spline, streaming along its axes.

Reducing the first axis at one knot leaves a few splines with one axis fewer. Each is projected in place in the same
way, and the knot's rows are expanded again. So main memory is read once and written once, in long runs, and every
deeper level works in a buffer that is smaller by the number of cells along an axis.
"""

import numpy as np
from numpy import uint64

from loftline.arrays import Floats, Ints
from loftline.dab.indices import Line, line_at
from loftline.dab.line import join, split
from loftline.dab.plan import CELL_STRIDE, CELLS, FIRST_KNOT, LOCAL_STRIDE, ORDER, SHARED, Grid
from loftline.dab.strided import copy, read, write
from loftline.jit import inline, kernel

# Columns of the stack, which has a level for each axis. BUFFER and WEIGHT_BUFFER are where the level's reduced rows
# go. START and WEIGHT_START locate the spline that it is working on, KNOT is its place, and ROW the next one to visit.
BUFFER, WEIGHT_BUFFER, START, WEIGHT_START, KNOT, ROW = range(6)

# The usual cases, which kernels pass on as constants so that their loops are unrolled or vectorised.
C1 = 2  # coefficients tied on each side of a knot
SHORT_RUN = 4  # along a cubic last axis


def sweep(grid: Grid, source: Floats, weights: Floats, knots: Ints, target: Floats) -> bool:
    """Project the vertices at these knots of the first axis, between flat arrays. Say whether all were finite."""
    stack, size, cells = [], 0, 0
    for axis in grid.axes.tolist():
        stack.append((size, cells, 0, 0, 0, 0))
        cells += (axis[ORDER] - axis[SHARED]) * axis[CELL_STRIDE]
        size += (axis[ORDER] - axis[SHARED]) * axis[CELL_STRIDE] * axis[LOCAL_STRIDE]
    return _sweep(grid, source, weights, knots, target, np.array(stack), np.empty(size), np.empty(cells))


@kernel
def _sweep(
    grid: Grid, source: Floats, weights: Floats, knots: Ints, target: Floats, stack: Ints, work: Floats, carried: Floats
) -> bool:
    # A loop with its own stack, because Numba cannot cache recursive functions.
    axes, last, poison = grid.axes, len(grid.axes) - 1, 0.0
    for outer_knot in knots:
        k = 0
        stack[0, KNOT], stack[0, ROW] = outer_knot, 0
        while k >= 0:
            axis, level = axes[k], stack[k]
            line = line_at(axis, level[KNOT])
            rows, cells = line[0] + line[1] - line[2], axis[CELL_STRIDE]
            size = cells * axis[LOCAL_STRIDE]
            if level[ROW] == 0:
                _reduce(axis, grid.widths, level, work if k else source, carried if k else weights, work, carried)
            if k < last - 1 and level[ROW] < rows:
                child = stack[k + 1]
                child[START] = level[BUFFER] + level[ROW] * size
                child[WEIGHT_START] = level[WEIGHT_BUFFER] + level[ROW] * cells
                child[KNOT] = child[ROW] = 0
                level[ROW] += 1
                k += 1
                continue
            if k >= last - 1:
                for row in range(rows if k < last else 0):
                    start, weight_start = level[BUFFER] + row * size, level[WEIGHT_BUFFER] + row * cells
                    if axes[last, SHARED] == C1:
                        _project_curve(C1, axes[last], grid.widths, work, start, carried, weight_start)
                    else:
                        _project_curve(axes[last, SHARED], axes[last], grid.widths, work, start, carried, weight_start)
                for i in range(rows * size):  # every NaN or infinity reaches here, while it is still in cache
                    poison += 0.0 * work[uint64(level[BUFFER] + i)]
            _expand(axis, grid.widths, level, work, work if k else target)
            level[KNOT] += 1
            level[ROW] = 0
            if k == 0 or level[KNOT] > axis[CELLS]:
                k -= 1
    return poison == 0.0


@kernel
def _reduce(
    axis: Ints, widths: Floats, level: Ints, source: Floats, weights: Floats, work: Floats, carried: Floats
) -> None:
    if axis[SHARED] == C1 and axis[LOCAL_STRIDE] == SHORT_RUN:
        _reduce_runs(C1, SHORT_RUN, axis, widths, level, source, weights, work, carried)
    elif axis[SHARED] == C1:
        _reduce_runs(C1, axis[LOCAL_STRIDE], axis, widths, level, source, weights, work, carried)
    else:
        _reduce_runs(axis[SHARED], axis[LOCAL_STRIDE], axis, widths, level, source, weights, work, carried)


@kernel
def _expand(axis: Ints, widths: Floats, level: Ints, work: Floats, target: Floats) -> None:
    if axis[SHARED] == C1 and axis[LOCAL_STRIDE] == SHORT_RUN:
        _expand_runs(C1, SHORT_RUN, axis, widths, level, work, target)
    elif axis[SHARED] == C1:
        _expand_runs(C1, axis[LOCAL_STRIDE], axis, widths, level, work, target)
    else:
        _expand_runs(axis[SHARED], axis[LOCAL_STRIDE], axis, widths, level, work, target)


@inline
def _reduce_runs(
    tied: int, run: int, axis: Ints, widths: Floats, level: Ints,
    source: Floats, weights: Floats, work: Floats, carried: Floats,
) -> None:  # fmt: skip
    """Fill a level's buffers from the cells around its knot. In each of those, a row is `run` contiguous numbers."""
    left, right, shared = line = line_at(axis, level[KNOT])
    cells, block, knot = axis[CELL_STRIDE], axis[ORDER] * run, axis[FIRST_KNOT] + level[KNOT]
    below, above, buffer, size = widths[knot, 0], widths[knot, 1], level[BUFFER], cells * run
    upper, upper_weight = level[START] + level[KNOT] * cells * block, level[WEIGHT_START] + level[KNOT] * cells
    for row in range(left + right):
        if not left - shared <= row < left + shared:
            at, to = _free_row(line, row, upper, cells, block, run)
            copy(weights, upper_weight - cells * (row < left), 1, carried, level[WEIGHT_BUFFER] + to * cells, 1, cells)
            for cell in range(cells):
                copy(source, at + cell * block, 1, work, buffer + to * size + cell * run, 1, run)
    carry = level[WEIGHT_BUFFER] + (left - shared) * cells
    for cell in range(cells if shared else 0):
        left_weight, right_weight = weights[uint64(upper_weight - cells + cell)], weights[uint64(upper_weight + cell)]
        total = left_weight + right_weight
        write(carried, carry + cell, cells, tied, (total, total, total, total))
        first = _opaque(upper + cell * block)
        last, to = first - (cells - 1) * block - run, _opaque(buffer + (left - shared) * size + cell * run)
        for i in range(run):
            sides = read(source, last + i, -run, tied), read(source, first + i, run, tied)
            write(work, to + i, size, tied, join(tied, below, above, left_weight, right_weight, sides[0], sides[1]))


@inline
def _expand_runs(tied: int, run: int, axis: Ints, widths: Floats, level: Ints, work: Floats, target: Floats) -> None:
    left, right, shared = line = line_at(axis, level[KNOT])
    cells, block, knot = axis[CELL_STRIDE], axis[ORDER] * run, axis[FIRST_KNOT] + level[KNOT]
    below, above, buffer, size = widths[knot, 0], widths[knot, 1], level[BUFFER], cells * run
    upper = level[START] + level[KNOT] * cells * block
    for row in range(left + right):
        if not left - shared <= row < left + shared:
            to, at = _free_row(line, row, upper, cells, block, run)
            for cell in range(cells):
                copy(work, buffer + at * size + cell * run, 1, target, to + cell * block, 1, run)
    for cell in range(cells if shared else 0):
        first = _opaque(upper + cell * block)
        last, at = first - (cells - 1) * block - run, _opaque(buffer + (left - shared) * size + cell * run)
        for i in range(run):
            sides = split(tied, below, above, read(work, at + i, size, tied))
            write(target, last + i, -run, tied, sides[0])
            write(target, first + i, run, tied, sides[1])


@inline
def _opaque(index: int) -> int:
    """The same index, with its pattern hidden from the compiler.

    Otherwise LLVM checks for overlap once for all cells. Their rows interleave, so it would never use its vector loop.
    """
    return max(index, 0)


@inline
def _free_row(line: Line, row: int, upper: int, cells: int, block: int, run: int) -> tuple[int, int]:
    """For a row that no constraint touches: where it starts in its first cell, and its number among reduced rows."""
    left, _, shared = line
    if row < left:
        return upper - (cells - 1) * block - (left - row) * run, row
    return upper + (row - left) * run, row - shared


@inline
def _project_curve(
    shared: int, axis: Ints, widths: Floats, work: Floats, start: int, weights: Floats, weight_start: int
) -> None:
    """The last axis, in place."""
    order, first_knot = axis[ORDER], axis[FIRST_KNOT]
    for knot in range(1, axis[CELLS]):
        below, above = widths[uint64(first_knot + knot), 0], widths[uint64(first_knot + knot), 1]
        left_weight, right_weight = weights[uint64(weight_start + knot - 1)], weights[uint64(weight_start + knot)]
        at = start + knot * order
        left, right = read(work, at - 1, -1, shared), read(work, at, 1, shared)
        left, right = split(shared, below, above, join(shared, below, above, left_weight, right_weight, left, right))
        write(work, at - 1, -1, shared, left)
        write(work, at, 1, shared, right)
