"""The pass over a whole spline, streaming along its axes.

Reducing the first axis at one knot leaves a few splines with one axis fewer. Each is projected in place in the same
way, and the knot's rows are expanded again. So main memory is read once and written once, in long runs, and every
deeper level works in a buffer that is smaller by the number of cells along an axis.
"""

import numpy as np
from numpy import uint64

from loftline.arrays import Floats, Ints
from loftline.dab.indices import CUBIC_LINE, Line, line_at
from loftline.dab.line import join, split
from loftline.dab.plan import CELL_STRIDE, CELLS, FIRST_KNOT, LOCAL_STRIDE, ORDER, SHARED, Grid
from loftline.dab.strided import copy, read, write
from loftline.jit import inline, kernel

# Columns of the stack, which has a level for each axis. BUFFER and WEIGHT_BUFFER are where the level's reduced rows
# go. START and WEIGHT_START locate the spline that it is working on, KNOT is its place, and ROW the next one to visit.
BUFFER, WEIGHT_BUFFER, START, WEIGHT_START, KNOT, ROW = range(6)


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
                    _project_curve(axes[last], grid.widths, work, start, carried, weight_start)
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
    left, right, shared = line = line_at(axis, level[KNOT])
    cells, run = axis[CELL_STRIDE], axis[LOCAL_STRIDE]
    block, size, knot = axis[ORDER] * run, cells * run, axis[FIRST_KNOT] + level[KNOT]
    below, above, buffer = widths[knot, 0], widths[knot, 1], level[BUFFER]
    upper, upper_weight = level[START] + level[KNOT] * cells * block, level[WEIGHT_START] + level[KNOT] * cells
    for row in range(left + right):
        if not left - shared <= row < left + shared:
            at, to = _free_row(line, row, upper, cells, block, run)
            copy(weights, upper_weight - cells * (row < left), 1, carried, level[WEIGHT_BUFFER] + to * cells, 1, cells)
            for cell in range(cells):
                copy(source, at + cell * block, 1, work, buffer + to * size + cell * run, 1, run)
    carry = level[WEIGHT_BUFFER] + (left - shared) * cells
    for cell in range(cells if shared else 0):
        pair = weights[uint64(upper_weight - cells + cell)], weights[uint64(upper_weight + cell)]
        total = pair[0] + pair[1]
        write(carried, carry + cell, cells, shared, (total, total, total, total))
        first = upper + cell * block
        ends, to = (first - (cells - 1) * block - run, first), buffer + (left - shared) * size + cell * run
        if shared == CUBIC_LINE[2]:
            _join_runs(CUBIC_LINE[2], below, above, pair, source, ends, run, work, to, size)
        else:
            _join_runs(shared, below, above, pair, source, ends, run, work, to, size)


@kernel
def _expand(axis: Ints, widths: Floats, level: Ints, work: Floats, target: Floats) -> None:
    left, right, shared = line = line_at(axis, level[KNOT])
    cells, run = axis[CELL_STRIDE], axis[LOCAL_STRIDE]
    block, size, knot = axis[ORDER] * run, cells * run, axis[FIRST_KNOT] + level[KNOT]
    below, above, buffer = widths[knot, 0], widths[knot, 1], level[BUFFER]
    upper = level[START] + level[KNOT] * cells * block
    for row in range(left + right):
        if not left - shared <= row < left + shared:
            to, at = _free_row(line, row, upper, cells, block, run)
            for cell in range(cells):
                copy(work, buffer + at * size + cell * run, 1, target, to + cell * block, 1, run)
    for cell in range(cells if shared else 0):
        first = upper + cell * block
        ends, at = (first - (cells - 1) * block - run, first), buffer + (left - shared) * size + cell * run
        if shared == CUBIC_LINE[2]:
            _split_runs(CUBIC_LINE[2], below, above, work, at, size, target, ends, run)
        else:
            _split_runs(shared, below, above, work, at, size, target, ends, run)


@inline
def _free_row(line: Line, row: int, upper: int, cells: int, block: int, run: int) -> tuple[int, int]:
    """For a row that no constraint touches: where it starts in its first cell, and its number among reduced rows."""
    left, _, shared = line
    if row < left:
        return upper - (cells - 1) * block - (left - row) * run, row
    return upper + (row - left) * run, row - shared


@inline
def _join_runs(
    shared: int, below: float, above: float, weights: tuple[float, float],
    source: Floats, ends: tuple[int, int], run: int, target: Floats, to: int, stride: int,
) -> None:  # fmt: skip
    for i in range(run):
        left, right = read(source, ends[0] + i, -run, shared), read(source, ends[1] + i, run, shared)
        write(target, to + i, stride, shared, join(shared, below, above, weights[0], weights[1], left, right))


@inline
def _split_runs(
    shared: int, below: float, above: float,
    source: Floats, at: int, stride: int, target: Floats, ends: tuple[int, int], run: int,
) -> None:  # fmt: skip
    for i in range(run):
        left, right = split(shared, below, above, read(source, at + i, stride, shared))
        write(target, ends[0] + i, -run, shared, left)
        write(target, ends[1] + i, run, shared, right)


@inline
def _project_curve(axis: Ints, widths: Floats, work: Floats, start: int, weights: Floats, weight_start: int) -> None:
    """The last axis, in place."""
    order, shared, first_knot = axis[ORDER], axis[SHARED], axis[FIRST_KNOT]
    for knot in range(1, axis[CELLS]):
        below, above = widths[uint64(first_knot + knot), 0], widths[uint64(first_knot + knot), 1]
        left_weight, right_weight = weights[uint64(weight_start + knot - 1)], weights[uint64(weight_start + knot)]
        at = start + knot * order
        left, right = read(work, at - 1, -1, shared), read(work, at, 1, shared)
        left, right = split(shared, below, above, join(shared, below, above, left_weight, right_weight, left, right))
        write(work, at - 1, -1, shared, left)
        write(work, at, 1, shared, right)
