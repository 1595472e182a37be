"""All that a set of samples says about one output's parameters, in a size that does not grow."""

from typing import NamedTuple

import numpy as np

from loftline import simd
from loftline.arrays import Floats, Ints
from loftline.basis.design import Design, output_row
from loftline.basis.row import VALUE, Point, Row, locate, to_bsplines
from loftline.jit import inline, kernel
from loftline.simd import LANES, Pointer, Vector
from loftline.spec import Term

ROUNDING = 1e-9  # of a Gram matrix's trace
GROUP_ROWS = 32  # consecutive rows in the same cells are summed together. So many stay in the first-level cache
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # spreads cell numbers over the bits of a sort key

Tile = tuple[Vector, Vector, Vector, Vector]


class Samples(NamedTuple):
    """Rows, each tagged with the gains that held when it was measured."""

    x: Floats  # (rows, inputs)
    target: Floats  # (rows, outputs): the measurement, less the offsets that held
    weight: Floats  # (rows, outputs)
    gains: Floats  # (rows, outputs, inputs), or (1, outputs, inputs) for all rows alike


class Information(NamedTuple):
    """The normal equations of weighted least squares."""

    gram: Floats  # (size, size)
    moment: Floats  # (size)
    totals: Floats  # of the weights, and of the weighted squared targets

    def copy(self) -> "Information":
        return Information(self.gram.copy(), self.moment.copy(), self.totals.copy())


class Group(NamedTuple):
    """Room for rows that share their columns. A run is up to LANES neighbouring columns, padded to a vector."""

    columns: Ints
    runs: Ints  # where each starts in a row, and then the row's length
    stack: Floats  # (runs, GROUP_ROWS, LANES), times the square root of each row's weight
    targets: Floats  # likewise


def no_information(size: int) -> Information:
    return Information(np.zeros((size, size)), np.zeros(size), np.zeros(2))


def new_group(longest: int) -> Group:
    """For rows of up to this many entries."""
    columns, runs = np.zeros((2, longest + 1), np.int64)
    return Group(columns, runs, np.zeros((longest + 1, GROUP_ROWS, LANES)), np.zeros(GROUP_ROWS))


def order_by_cell(terms: tuple[Term, ...], x: Floats) -> Ints:
    """An order in which rows that share all their cells lie together."""
    key = np.zeros(len(x), np.uint64)
    for axis in dict.fromkeys(axis for term in terms for axis in term.axes):
        key = (key + np.searchsorted(axis.knots[1:-1], x[:, axis.input], "right").astype(np.uint64) + 1) * _MIXER
        key ^= key >> np.uint64(29)
    return np.argsort((key >> np.uint64(48)).astype(np.uint16), kind="stable")  # 16 bits get a radix sort


@kernel
def accumulate(
    design: Design, output: int, samples: Samples, count: int, point: Point, row: Row, group: Group, into: Information
) -> None:
    """Add the first `count` samples. It is fastest when neighbouring rows lie in the same cells."""
    held = width = runs = 0
    for number in range(count):
        weight, target = samples.weight[number, output], samples.target[number, output]
        if weight == 0.0:
            continue
        x = samples.x[number]
        locate(design.tables, x, point)
        to_bsplines(design.tables, point)
        gains = samples.gains[min(number, len(samples.gains) - 1), output]
        length = output_row(design, output, x, gains, point, VALUE, row)
        moved = length ^ width
        for k in range(length):
            moved |= group.columns[k] ^ row.column[k]
        if moved or held == GROUP_ROWS:
            _add_group(group, runs, held, into)
            held, width, runs = 0, length, _find_runs(row.column, length, group)
        root, values, stacked = np.sqrt(weight), simd.start(row.value), simd.start(group.stack) + held * LANES
        for run in range(runs):
            entries = simd.load_first(values + group.runs[run], group.runs[run + 1] - group.runs[run])
            simd.store(stacked + run * GROUP_ROWS * LANES, entries * simd.splat(root))
        group.targets[held] = root * target
        held += 1
        into.totals[0] += weight
        into.totals[1] += weight * target * target
    _add_group(group, runs, held, into)


@inline
def _find_runs(columns: Ints, length: int, group: Group) -> int:
    runs = 0
    for k in range(length):
        group.columns[k] = columns[k]
        if k == 0 or columns[k] != columns[k - 1] + 1 or k - group.runs[runs - 1] == LANES:
            group.runs[runs] = k
            runs += 1
    group.runs[runs] = length
    return runs


@kernel
def _add_group(group: Group, runs: int, held: int, into: Information) -> None:
    """Each pair of runs makes one tile of the Gram matrix. Two tiles at a time keep the multipliers busy."""
    zero, step = simd.splat(0.0), GROUP_ROWS * LANES
    for run in range(runs):
        left, moment = simd.start(group.stack) + run * step, zero
        for k in range(held):
            moment += simd.load(left + k * LANES) * simd.splat(group.targets[k])
        first, length = _place(group, run)
        _add_vector(simd.start(into.moment) + first, length, moment)
        for other in range(run, runs, 2):
            right = simd.start(group.stack) + other * step
            near = far = zero, zero, zero, zero
            for k in range(0, held * LANES, LANES):
                near = _add_product(near, left + k, simd.load(right + k))
                far = _add_product(far, left + k, simd.load(right + step + k))
            _add_both_ways(group, run, other, near, into.gram)
            if other + 1 < runs:
                _add_both_ways(group, run, other + 1, far, into.gram)


@inline
def _place(group: Group, run: int) -> tuple[int, int]:
    """A run's first column and its length."""
    start = group.runs[np.uint64(run)]
    return group.columns[np.uint64(start)], group.runs[np.uint64(run + 1)] - start


@inline
def _add_product(tile: Tile, left: Pointer, right: Vector) -> Tile:
    return (
        tile[0] + simd.splat(left[0]) * right,
        tile[1] + simd.splat(left[1]) * right,
        tile[2] + simd.splat(left[2]) * right,
        tile[3] + simd.splat(left[3]) * right,
    )


@inline
def _add_both_ways(group: Group, run: int, other: int, tile: Tile, gram: Floats) -> None:
    rows, columns = _place(group, run), _place(group, other)
    _add_tile(gram, rows, columns, tile)
    if other != run:
        _add_tile(gram, columns, rows, simd.transpose(tile))


@inline
def _add_tile(gram: Floats, rows: tuple[int, int], columns: tuple[int, int], tile: Tile) -> None:
    at, size = simd.start(gram) + rows[0] * len(gram) + columns[0], len(gram)
    _add_vector(at, columns[1], tile[0])
    if rows[1] > 1:
        _add_vector(at + size, columns[1], tile[1])
    if rows[1] > 2:
        _add_vector(at + 2 * size, columns[1], tile[2])
    if rows[1] > 3:
        _add_vector(at + 3 * size, columns[1], tile[3])


@inline
def _add_vector(at: Pointer, length: int, vector: Vector) -> None:
    if length == LANES:
        simd.store(at, simd.load(at) + vector)
    else:
        simd.store_first(at, length, simd.load_first(at, length) + vector)


def is_gram_matrix(gram: Floats) -> bool:
    """False for loaded sums that no samples could have given."""
    unit = gram / max(np.abs(gram).max(), 1.0)  # so that the trace cannot overflow
    return bool(np.allclose(unit, unit.T) and np.linalg.eigvalsh(unit)[0] >= -ROUNDING * abs(unit.trace()))
