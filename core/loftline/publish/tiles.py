"""One piece's share of an output, for a block of points.

A *tile* is the part of a cell's coefficients that spans the piece's last TILE_RANK axes, and LANES splines of the
very last. Those lie side by side in memory and fill a vector. Summing one axis at a time gives the value and every
derivative for about three multiplications a coefficient, whatever the rank. A piece with more axes or a higher
degree is a sum of tiles, each multiplied by one B-spline of every further axis just as by the term's multipliers.
"""

from typing import NamedTuple

from loftline import simd
from loftline.arrays import Records
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.publish.block import PARTIALS, TILE_RANK, Block, room
from loftline.simd import LANES, Pointer, Vector, load, splat, store


class Side(NamedTuple):
    """One axis of a tile."""

    basis: Pointer
    first_splines: Pointer
    stride: int
    order: int
    width: int


@inline
def _side(block: Block, slots: Records, piece: Record, axis: int, cubic: bool) -> Side:
    slot = slots[piece.slot[max(axis, 0)]]
    basis, first_splines = room(block, slot)
    return Side(
        basis, first_splines, piece.stride[max(axis, 0)], 4 if cubic else slot.order, 4 if cubic else slot.width
    )


@inline
def _weights(side: Side, point: int, k: int) -> tuple[Vector, Vector]:
    at = side.basis + 2 * side.width * point + k
    return splat(at[0]), splat(at[side.width])


@inline
def _line(at: Pointer, lanes: int, point: int, c: Side) -> tuple[Vector, Vector]:
    value = by_c = splat(0.0)
    for k in range(c.order):
        row, (weight, slope) = simd.load_first(at + k * c.stride, lanes), _weights(c, point, k)
        value, by_c = value + weight * row, by_c + slope * row
    return value, by_c


@inline
def _plane(at: Pointer, lanes: int, point: int, b: Side, c: Side) -> tuple[Vector, Vector, Vector]:
    value = by_c = by_b = splat(0.0)
    for k in range(b.order):
        line, (weight, slope) = _line(at + k * b.stride, lanes, point, c), _weights(b, point, k)
        value, by_c, by_b = value + weight * line[0], by_c + weight * line[1], by_b + slope * line[0]
    return value, by_c, by_b


@inline
def _cube(at: Pointer, lanes: int, point: int, a: Side, b: Side, c: Side) -> tuple[Vector, Vector, Vector, Vector]:
    value = by_c = by_b = by_a = splat(0.0)
    for k in range(a.order):
        plane, (weight, slope) = _plane(at + k * a.stride, lanes, point, b, c), _weights(a, point, k)
        value, by_c, by_b = value + weight * plane[0], by_c + weight * plane[1], by_b + weight * plane[2]
        by_a += slope * plane[0]
    return value, by_c, by_b, by_a


@inline
def _sum_tile(
    block: Block, count: int, slots: Records, piece: Record, corner: Pointer, lane: int, rank: int, cubic: bool
) -> None:
    """Fill the partials: the value, then derivatives from the last axis back. `rank` and `cubic` are constants."""
    a, b = _side(block, slots, piece, piece.rank - 4, cubic), _side(block, slots, piece, piece.rank - 3, cubic)
    c, d = _side(block, slots, piece, piece.rank - 2, cubic), _side(block, slots, piece, piece.rank - 1, cubic)
    lanes, outer, shifts = LANES if cubic else d.order - lane, piece.rank > TILE_RANK, simd.as_integers(block.products)
    for point in range(count):
        at = corner + d.first_splines[point]
        at += c.first_splines[point] * c.stride if rank > 1 else 0
        at += b.first_splines[point] * b.stride if rank > 2 else 0
        at += a.first_splines[point] * a.stride if rank > 3 else 0
        by_c = by_b = by_a = splat(0.0)
        if rank == 1:
            value = simd.load_first(at, lanes)
        elif rank == 2:
            value, by_c = _line(at, lanes, point, c)
        elif rank == 3:
            value, by_c, by_b = _plane(at, lanes, point, b, c)
        else:
            value, by_c, by_b, by_a = _cube(at + (shifts[point] if outer else 0), lanes, point, a, b, c)
        last, out = d.basis + 2 * d.width * point + lane, block.partials + PARTIALS * point
        weight, slope = load(last), load(last + d.width)
        store(out, value * weight)
        store(out + LANES, value * slope)
        if rank > 1:
            store(out + 2 * LANES, by_c * weight)
        if rank > 2:
            store(out + 3 * LANES, by_b * weight)
        if rank > 3:
            store(out + 4 * LANES, by_a * weight)


@inline
def _take_outer_axes(block: Block, count: int, slots: Records, piece: Record, tile: int) -> None:
    """Make factors of this tile's B-spline along each axis before it, and note how far they move it in memory."""
    shifts = simd.as_integers(block.products)
    for axis in range(piece.rank - TILE_RANK):
        side = _side(block, slots, piece, axis, False)
        tile, k = divmod(tile, side.order)
        factor, pitch = block.factors + 2 * (piece.multipliers + axis) * block.size, 2 * side.width
        for point in range(0, count, LANES):
            last = count - 1
            points = point, min(point + 1, last), min(point + 2, last), min(point + 3, last)
            offsets = points[0] * pitch, points[1] * pitch, points[2] * pitch, points[3] * pitch
            store(factor + point, simd.gather(side.basis + k, offsets))
            store(factor + block.size + point, simd.gather(side.basis + side.width + k, offsets))
            for lane in range(LANES):
                shift = (side.first_splines[points[lane]] + k) * side.stride
                shifts[point + lane] = shift + (shifts[point + lane] if axis else 0)


@inline
def _add_tile(block: Block, count: int, slots: Records, piece: Record, weight: float) -> None:
    """Add the partials, times the weight and the factors, to the sums: the product rule."""
    size, rank = block.size, min(piece.rank, TILE_RANK)
    factors, products, splines = piece.multipliers + piece.rank - rank, block.products, block.products + size
    for point in range(0, count, LANES):
        store(products + point, splat(weight))
    for k in range(factors):
        for point in range(0, count, LANES):
            store(products + point, load(products + point) * load(block.factors + 2 * k * size + point))
    for part in range(rank, -1, -1):  # the value comes last, and so stays in `splines`
        sums = block.sums + (1 + slots[piece.slot[piece.rank - part]].input if part else 0) * size
        for point in range(0, count, LANES):
            at = block.partials + PARTIALS * point + LANES * part
            total = simd.lane_sums(load(at), load(at + PARTIALS), load(at + 2 * PARTIALS), load(at + 3 * PARTIALS))
            store(splines + point, total)
            store(sums + point, load(sums + point) + load(products + point) * total)
    for k in range(factors):
        column = piece.multiplier[k] if k < piece.multipliers else slots[piece.slot[k - piece.multipliers]].input
        sums = block.sums + (1 + column) * size
        for point in range(0, count, LANES):
            total = splat(weight) * load(splines + point)
            for other in range(factors):
                total *= load(block.factors + (2 * other + (other == k)) * size + point)
            store(sums + point, load(sums + point) + total)


@inline
def add_piece(block: Block, count: int, slots: Records, piece: Record, weight: float, coefficients: Pointer) -> None:
    """Add a piece to the block's sums. Its slots' rooms must be filled."""
    for k in range(piece.multipliers):
        factor, column = block.factors + 2 * k * block.size, block.columns + piece.multiplier[k] * block.size
        for point in range(0, count, LANES):
            store(factor + point, load(column + point))
            store(factor + block.size + point, splat(1.0))
    tiles, cubic, last_order, rank = 1, True, 1, min(piece.rank, TILE_RANK)
    for axis in range(piece.rank):
        last_order = slots[piece.slot[axis]].order
        if axis < piece.rank - TILE_RANK:
            tiles *= last_order
        elif last_order != 4:
            cubic = False
    for tile in range(tiles):
        for lane in range(0, last_order, LANES):
            _take_outer_axes(block, count, slots, piece, tile)
            corner = coefficients + piece.offset + lane
            if rank == 0:
                for point in range(count):
                    store(block.partials + PARTIALS * point, simd.load_first(corner, 1))
            elif rank == 1:
                _sum_tile(block, count, slots, piece, corner, lane, 1, False)
            elif rank == 2 and cubic:
                _sum_tile(block, count, slots, piece, corner, 0, 2, True)
            elif rank == 3 and cubic:
                _sum_tile(block, count, slots, piece, corner, 0, 3, True)
            elif cubic:
                _sum_tile(block, count, slots, piece, corner, 0, 4, True)
            else:
                _sum_tile(block, count, slots, piece, corner, lane, rank, False)
            _add_tile(block, count, slots, piece, weight)
