"""Cubic C1 vertices in three or more dimensions, a vector at a time.

A vertex owns one corner, of 2 ** rank coefficients, in each cell around it. All lines through a pair of corners have
the same weights, so one 2 x 4 matrix joins the two. Each step also moves its axis from the front to the back.
"""

import numpy as np
from numpy import uint64

from loftline import simd
from loftline.arrays import Floats, Ints
from loftline.dab.indices import list_coefficients, peel
from loftline.dab.line import Four, join, split
from loftline.dab.plan import CELL_STRIDE, CELLS, FIRST_KNOT, Spline
from loftline.jit import inline
from loftline.simd import LANES, Pointer, Vector, load, splat, store

# Where a corner lies in its cell: the bits of an index that choose a vector within it, the gap between a vector's
# two pairs, and the stride of the last axis's side, with its growth from axis to axis.
Order = tuple[int, int, int, int]

# `join` and `split` are linear, so their answers to these are their matrices.
NEITHER, FIRST, SECOND = (0.0, 0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0)


@inline
def plain_order(rank: int) -> Order:
    return ((1 << 2 * rank) - 16) // 3, 4, 2, 4


@inline
def project_cubic(
    spline: Spline,
    widths: Floats,
    vertex: int,
    local: Floats,
    weights: Floats,
    reduced: Floats,
    feed_back: bool,
    scratch: Floats,
    order: Order,
) -> None:
    axes, rank, size = spline["axes"], spline["rank"], 1 << spline["rank"]
    starts, places = scratch[0].view(np.int64), scratch[4].view(np.int64)
    knots, sums = starts[spline["block"] :], scratch[3]
    values, other = simd.start(scratch[1]), simd.start(scratch[2])
    corners = owned = _list_corners(spline, vertex, order, places, starts, knots)
    for corner in range(owned):
        sums[corner] = weights[uint64(places[corner])]
        at, offset = simd.start(local) + starts[corner], 0
        for i in range(corner * size, (corner + 1) * size, LANES):
            store(values + i, simd.load_pairs(at + offset, order[1]))
            offset = (offset - order[0]) & order[0]

    for k in range(rank):
        row = uint64(axes[k, FIRST_KNOT] + knots[k])
        if 0 < knots[k] < axes[k, CELLS]:
            corners >>= 1
            _join_corners(widths[row, 0], widths[row, 1], corners, size, sums, values, other)
        else:
            _turn(corners, size, values, other)
        values, other = other, values
    for i in range(list_coefficients(axes, rank, spline["offset"], vertex, places, 0)):
        reduced[uint64(places[i])] = values[i]
    if not feed_back:
        return

    for k in range(rank - 1, -1, -1):
        row, inner = axes[k, FIRST_KNOT] + knots[k], 0 < knots[k] < axes[k, CELLS]
        _split_corners(knot_blend(widths, row), inner, corners, size, values, other)
        values, other, corners = other, values, corners << inner
    for corner in range(owned):
        at, offset = simd.start(local) + starts[corner], 0
        for i in range(corner * size, (corner + 1) * size, LANES):
            simd.store_pairs(at + offset, order[1], load(values + i))
            offset = (offset - order[0]) & order[0]


@inline
def _list_corners(spline: Spline, vertex: int, order: Order, cells: Ints, starts: Ints, knots: Ints) -> int:
    """Write the vertex's knot on each axis, and each corner's cell and first coefficient in C order. Count those."""
    axes, count, side = spline["axes"], 1, order[2]
    cells[0], starts[0] = spline["first_cell"], spline["local_offset"]
    for k in range(spline["rank"] - 1, -1, -1):
        vertex, knots[k] = peel(vertex, axes[k, CELLS] + 1)
        above, stride = knots[k] * axes[k, CELL_STRIDE], axes[k, CELL_STRIDE]
        first, within = (above - stride, side) if knots[k] else (0, 0)
        for i in range(count):
            cells[count + i], starts[count + i] = cells[i] + above, starts[i] + above * spline["block"]
            cells[i], starts[i] = cells[i] + first, starts[i] + first * spline["block"] + within
        count, side = count << (0 < knots[k] < axes[k, CELLS]), side * order[3]
    return count


@inline
def _join_corners(
    below: float, above: float, pairs: int, size: int, weights: Floats, source: Pointer, target: Pointer
) -> None:
    half = size >> 1
    for pair in range(pairs):
        knot = 2, below, above, weights[pair], weights[uint64(pairs + pair)]
        weights[pair] = knot[3] + knot[4]
        p, q = _join(knot, SECOND, NEITHER), _join(knot, FIRST, NEITHER)
        r, s = _join(knot, NEITHER, FIRST), _join(knot, NEITHER, SECOND)
        left, right, to = source + pair * size, source + (pairs + pair) * size, target + pair * size
        for i in range(0, half, LANES):
            l1, l0, r0, r1 = load(left + i), load(left + half + i), load(right + i), load(right + half + i)
            c0, c1 = p[0] * l1 + q[0] * l0 + r[0] * r0 + s[0] * r1, p[1] * l1 + q[1] * l0 + r[1] * r0 + s[1] * r1
            simd.store_interleaved(to + 2 * i, c0, c1)


@inline
def _join(knot: tuple[int, float, float, float, float], left: Four, right: Four) -> tuple[Vector, Vector]:
    c = join(knot[0], knot[1], knot[2], knot[3], knot[4], left, right)
    return splat(c[0]), splat(c[1])


@inline
def _turn(corners: int, size: int, source: Pointer, target: Pointer) -> None:
    """At a boundary, a corner's Bernstein coefficients are its B-spline ones."""
    half = size >> 1
    for corner in range(0, corners * size, size):
        for i in range(0, half, LANES):
            simd.store_interleaved(target + corner + 2 * i, load(source + corner + i), load(source + corner + half + i))


@inline
def knot_blend(widths: Floats, knot: int) -> tuple[float, float]:
    """What the value at a knot takes from the B-spline coefficients on either side."""
    below, above = widths[uint64(knot), 0], widths[uint64(knot), 1]
    return split(2, below, above, FIRST)[0][0], split(2, below, above, SECOND)[0][0]


@inline
def _split_corners(
    blend: tuple[float, float], inner: bool, corners: int, size: int, source: Pointer, target: Pointer
) -> None:
    half = size >> 1
    p, q = splat(blend[0]), splat(blend[1])
    for corner in range(0, corners * size, size):
        left, right = target + corner, target + corners * size + corner
        for i in range(0, half, LANES):
            c0, c1 = simd.load_interleaved(source + corner + 2 * i)
            middle = p * c0 + q * c1
            store(left + i, c0)
            store(left + half + i, middle if inner else c1)
            if inner:
                store(right + i, middle)
                store(right + half + i, c1)
