"""The basis functions at one point: along each axis, for one piece, and as a sparse row of the design matrix."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from loftline import simd
from loftline.arrays import Floats, Ints
from loftline.basis.tables import MAX_ORDER, Tables
from loftline.jit import inline, kernel

Record = Any  # one element of a structured array

VALUE = -1  # in place of an input's number: differentiate with respect to nothing

Mix = tuple[int, float, float]  # the axis that is differentiated, and what multiplies its values and its slopes


class Row(NamedTuple):
    """Room for one sparse row."""

    column: Ints
    value: Floats


class Point(NamedTuple):
    """Each slot's basis at one point. Along the middle axis: value, then derivative."""

    cell: Ints  # (slots)
    bernstein: Floats  # (slots, 2, MAX_ORDER)
    bspline: Floats  # (slots, 2, MAX_ORDER)


def new_point(tables: Tables) -> Point:
    count = len(tables.slots)
    return Point(np.zeros(count, np.int64), np.zeros((count, 2, MAX_ORDER)), np.zeros((count, 2, MAX_ORDER)))


@inline
def find_cell(knots: Floats, first: int, cells: int, u: float) -> int:
    """The cell that holds u, or the nearest one."""
    cell, remaining = 0, cells
    while remaining > 1:
        half = remaining >> 1
        cell += half if u >= knots[first + cell + half] else 0
        remaining -= half
    return cell


@inline
def bernstein_basis(order: int, t: float, rate: float, out: Floats) -> None:
    """Values in out[0] and derivatives, times `rate`, in out[1]. Beyond [0, 1] they follow their tangents."""
    near = min(max(t, 0.0), 1.0)
    out[0, 0] = 1.0
    for count in range(1, order):
        carried, below = 0.0, 0.0
        for k in range(count):
            lower_degree = out[0, k]
            out[0, k] = carried + (1.0 - near) * lower_degree
            out[1, k] = count * (below - lower_degree)
            carried, below = near * lower_degree, lower_degree
        out[0, count], out[1, count] = carried, count * below
    for k in range(order):
        out[0, k] += (t - near) * out[1, k]
        out[1, k] *= rate


@kernel
def locate(tables: Tables, x: Floats, point: Point) -> None:
    """Fill in each slot's cell and Bernstein basis."""
    for number in range(len(tables.slots)):
        slot = tables.slots[number]
        u = tables.inputs[slot.input].neutral if slot.pinned else x[slot.input]
        cell = find_cell(tables.knots, slot.first_knot, slot.cells, u)
        left = tables.knots[slot.first_knot + cell]
        rate = 1.0 / (tables.knots[slot.first_knot + cell + 1] - left)
        point.cell[number] = cell
        if slot.order == 4:  # a constant lets the compiler unroll the usual case
            bernstein_basis(4, (u - left) * rate, rate, point.bernstein[number])
        else:
            bernstein_basis(slot.order, (u - left) * rate, rate, point.bernstein[number])


@kernel
def to_bsplines(tables: Tables, point: Point) -> None:
    """After `locate`, fill in the B-splines that are not zero in each slot's cell."""
    for number in range(len(tables.slots)):
        slot = tables.slots[number]
        block = tables.extraction[uint64(slot.first_knot + point.cell[number])]
        if slot.order == 4:
            for kind in range(2):
                total = simd.splat(0.0)
                for j in range(4):
                    total += simd.splat(point.bernstein[number, kind, j]) * simd.load(simd.start(block[j]))
                simd.store(simd.start(point.bspline[number, kind]), total)
            continue
        for k in range(slot.order):
            value, slope = 0.0, 0.0
            for j in range(slot.order):
                value += block[j, k] * point.bernstein[number, 0, j]
                slope += block[j, k] * point.bernstein[number, 1, j]
            point.bspline[number, 0, k], point.bspline[number, 1, k] = value, slope


@inline
def gain_weight(piece: Record, gains: Floats) -> float:
    """The piece's constant factor under one output's gains."""
    weight: float = piece.scale
    for k in range(piece.controls):
        gain = gains[piece.control[k]]
        weight *= gain if k < piece.live else 1.0 - gain
    return weight


@inline
def multiplier(piece: Record, x: Floats, wrt: int) -> tuple[float, float]:
    """The product of the piece's multipliers, and its derivative with respect to input `wrt`."""
    product, derivative = 1.0, 0.0
    for k in range(piece.multipliers):
        index = piece.multiplier[k]
        derivative = derivative * x[index] + (product if index == wrt else 0.0)
        product *= x[index]
    return product, derivative


@inline
def cell_of(piece: Record, point: Point) -> int:
    """The piece's cell, counted within its term."""
    cell = 0
    for axis in range(piece.rank):
        cell += point.cell[piece.slot[axis]] * piece.cell_stride[axis]
    return cell


@inline
def weight_slope(piece: Record, gains: Floats, which: int) -> float:
    """The derivative of `gain_weight` with respect to the gain of one of the piece's controls."""
    slope: float = piece.scale if which < piece.live else -piece.scale
    for k in range(piece.controls):
        if k != which:
            slope *= gains[piece.control[k]] if k < piece.live else 1.0 - gains[piece.control[k]]
    return slope


@inline
def matters_to_a_gain(piece: Record, gains: Floats) -> bool:
    total = 0.0
    for k in range(piece.controls):
        total += abs(weight_slope(piece, gains, k))
    return total != 0.0


@inline
def piece_mix(tables: Tables, piece: Record, x: Floats, wrt: int) -> tuple[Mix, float]:
    """How the piece's basis is differentiated with respect to input `wrt`, and what then multiplies all of it."""
    product, derivative = multiplier(piece, x, wrt)
    along = -1
    for axis in range(piece.rank if wrt != VALUE else 0):
        slot = tables.slots[uint64(piece.slot[axis])]
        if slot.input == wrt and not slot.pinned:
            along = axis
    return (along, derivative, product), product if wrt == VALUE else derivative if along < 0 else 1.0


@inline
def depends_on(piece: Record, wrt: int) -> bool:
    return bool(wrt == VALUE or piece.varies >> uint64(wrt) & uint64(1) != 0)


@kernel
def design_row(
    tables: Tables, output: int, x: Floats, gains: Floats, point: Point, wrt: int, row: Row, end: int, shift: int
) -> int:
    """What multiplies each B-spline coefficient in one output, or in its derivative with respect to input `wrt`.

    Needs `to_bsplines`. `shift` is added to each index. Entries are written from `end` on, and the new end is
    returned. An index can recur.
    """
    for number in range(tables.first_piece[output], tables.first_piece[output + 1]):
        piece = tables.pieces[uint64(number)]
        weight = gain_weight(piece, gains) if depends_on(piece, wrt) else 0.0
        if weight != 0.0:
            mix, factor = piece_mix(tables, piece, x, wrt)
            end = piece_entries(tables, piece, point, mix, weight * factor, piece.offset + shift, row, end)
    return end


@inline
def piece_entries(
    tables: Tables, piece: Record, point: Point, mix: Mix, factor: float, column: int, row: Row, end: int
) -> int:
    """One piece's part of a row. `column` is that of its first coefficient."""
    if _is_small_cubic(tables, piece):
        return _cubic_entries(tables, piece, point, mix, factor, column, row, end)
    (index, value), (along, derivative, product) = row, mix
    index[end], value[end], count = column, factor, 1
    for axis in range(piece.rank - 1, -1, -1):
        slot, basis = tables.slots[piece.slot[axis]], point.bspline[piece.slot[axis]]
        first = point.cell[piece.slot[axis]] * slot.step
        for k in range(slot.order - 1, -1, -1):  # downwards, as k = 0 overwrites what the others read
            share = derivative * basis[0, k] + product * basis[1, k] if axis == along else basis[0, k]
            step, to = (first + k) * piece.stride[axis], end + k * count
            for j in range(count):
                index[uint64(to + j)] = index[uint64(end + j)] + step
                value[uint64(to + j)] = value[uint64(end + j)] * share
        count *= slot.order
    return end + count


@inline
def _is_small_cubic(tables: Tables, piece: Record) -> bool:
    """A cubic curve or surface, as most flight models' terms are. Its basis along an axis is one vector."""
    return bool(
        0 < piece.rank <= 2 and piece.block == 1 << 2 * piece.rank and tables.slots[uint64(piece.slot[0])].order == 4
    )


@inline
def _cubic_entries(
    tables: Tables, piece: Record, point: Point, mix: Mix, factor: float, column: int, row: Row, end: int
) -> int:
    first, across = _cubic_axis(tables, piece, point, mix, piece.rank - 1)
    values, lines, stride = simd.start(row.value) + end, 1, 0
    simd.store(values, across * simd.splat(factor))
    if piece.rank == 2:
        top, down = _cubic_axis(tables, piece, point, mix, 0)
        lines, stride, first = 4, piece.stride[0], first + top * piece.stride[0]
        simd.store(values, down * simd.splat(factor))
        for i in range(3, -1, -1):
            simd.store(values + 4 * i, across * simd.splat(values[i]))
    for i in range(lines):
        simd.store_run(simd.as_integers(simd.start(row.column)) + end + 4 * i, column + first + i * stride)
    return end + 4 * lines


@inline
def _cubic_axis(tables: Tables, piece: Record, point: Point, mix: Mix, axis: int) -> tuple[int, simd.Vector]:
    """The number of the first B-spline, and all four."""
    slot = piece.slot[uint64(axis)]
    at = simd.start(point.bspline) + 2 * MAX_ORDER * slot
    basis = simd.load(at)
    if axis == mix[0]:
        basis = simd.splat(mix[1]) * basis + simd.splat(mix[2]) * simd.load(at + MAX_ORDER)
    return point.cell[uint64(slot)] * tables.slots[uint64(slot)].step, basis


def longest_row(tables: Tables) -> int:
    """The most entries that `design_row` can write."""
    ends = np.r_[0, np.cumsum(tables.pieces["block"])]
    return int(np.diff(ends[tables.first_piece]).max())
