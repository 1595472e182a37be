"""A block of points, held column by column so that each step of evaluation is a tight loop across points."""

from typing import NamedTuple

from loftline import simd
from loftline.arrays import Records
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.simd import ALL_LANES, LANES, Pointer, load, splat, store

TILE_RANK = 4  # a piece's last axes, up to this many, are summed in registers
PARTIALS = (1 + TILE_RANK) * LANES  # numbers a point: a vector for a tile's value, and one for each derivative
SEARCH_WIDTH = 2 * LANES  # knots compared at once


class Block(NamedTuple):
    """Pointers into scratch. A column has room for `size` points, and its last vector is filled with spare ones."""

    size: int
    rows: Pointer  # each point's row in the caller's arrays; spare points repeat the last
    columns: Pointer  # a column for each input
    sums: Pointer  # one output: a column for its value, then one for each derivative
    partials: Pointer  # PARTIALS a point: one tile's value and derivatives, before their lanes are added
    products: Pointer  # two working columns
    factors: Pointer  # what multiplies a tile: for each factor, a column of values and one of derivatives
    bases: Pointer  # each slot's room
    located: Pointer  # for each slot, the last block for which its room was filled


def shared_scratch(inputs: int, factors: int) -> int:
    """Numbers a point that a block needs besides its slots' rooms."""
    return 1 + inputs + (1 + inputs) + PARTIALS + 2 + 2 * factors


@inline
def new_block(sizes: Record, size: int, scratch: Pointer) -> Block:
    """Divide `size * sizes.scratch` numbers, and one more for each slot."""
    columns = scratch + size
    sums = columns + size * sizes.inputs
    partials = sums + size * (1 + sizes.inputs)
    products = partials + size * PARTIALS
    factors = products + size * 2
    bases = factors + size * 2 * sizes.factors
    located = simd.as_integers(scratch + size * sizes.scratch)
    return Block(size, simd.as_integers(scratch), columns, sums, partials, products, factors, bases, located)


@inline
def row_offsets(rows: Pointer, stride: int) -> tuple[int, int, int, int]:
    return rows[0] * stride, rows[1] * stride, rows[2] * stride, rows[3] * stride


@inline
def read_points(block: Block, count: int, ranges: Records, x: Pointer, inside: Pointer) -> None:
    """Fill the columns, and clear the flag of each row that is beyond a range."""
    for column in range(len(ranges)):
        low, high = splat(ranges[column].low), splat(ranges[column].high)
        for point in range(0, count, LANES):
            values = simd.gather(x + column, row_offsets(block.rows + point, len(ranges)))
            store(block.columns + column * block.size + point, values)
            within = simd.at_most(low, values) & simd.at_most(values, high)
            if within != ALL_LANES:
                for lane in range(LANES):
                    inside[block.rows[point + lane]] &= within >> lane


@inline
def start_output(block: Block, count: int, ranges: Records, affine: Pointer) -> None:
    """Set the sums to one output's constant and slopes."""
    for point in range(0, count, LANES):
        store(block.sums + point, splat(affine[0]))
    for column in range(len(ranges)):
        slope, centre = splat(affine[1 + column]), splat(ranges[column].centre)
        values, derivatives = block.columns + column * block.size, block.sums + (1 + column) * block.size
        for point in range(0, count, LANES):
            store(block.sums + point, load(block.sums + point) + slope * (load(values + point) - centre))
            store(derivatives + point, slope)


@inline
def write_output(block: Block, count: int, inputs: int, outputs: int, value: Pointer, jacobian: Pointer) -> bool:
    """Copy the sums to the caller's rows, and say whether all are finite."""
    zero = spoilt = splat(0.0)  # zero times anything is zero or NaN
    for point in range(0, count, LANES):
        sums = load(block.sums + point)
        check, offsets = sums * zero, row_offsets(block.rows + point, outputs * inputs)
        simd.scatter(value, row_offsets(block.rows + point, outputs), sums)
        for column in range(inputs):
            sums = load(block.sums + (1 + column) * block.size + point)
            simd.scatter(jacobian + column, offsets, sums)
            check += sums * zero
        spoilt += check
    return bool(simd.at_most(spoilt, zero) == ALL_LANES)


@inline
def room(block: Block, slot: Record) -> tuple[Pointer, Pointer]:
    """A slot's B-splines (for each point, `width` values and then `width` derivatives), and the first one's index."""
    basis = block.bases + slot.scratch * block.size
    return basis, simd.as_integers(basis + 2 * slot.width * block.size)


@inline
def locate(block: Block, count: int, slot: Record, numbers: Pointer, width: int, many: bool) -> None:
    """Fill a slot's room. Its `width`, and whether it may have more knots than one comparison covers, are constants."""
    (basis, first_splines), column = room(block, slot), block.columns + slot.input * block.size
    knots, polynomials, low, high = numbers + slot.knots, numbers + slot.polynomials, splat(slot.low), splat(slot.high)
    cells, first_spline, step = slot.cells, slot.first_spline, slot.step
    for point in range(count):  # in two loops, whose steps are short enough for the processor to overlap
        x, cell, remaining = splat(column[point]), 0, cells
        while many and remaining > SEARCH_WIDTH + 1:
            half = remaining >> 1
            cell += half & -(simd.at_most(splat(knots[cell + half - 1]), x) & 1)
            remaining -= half
        first_splines[point] = cell + simd.count_reached(knots + cell, x)
    for point in range(count):
        x, cell = splat(column[point]), first_splines[point]
        near = simd.clip(x, low, high)
        first_splines[point] = first_spline + cell * step
        middle = polynomials + cell * (LANES + width * width)
        offset = near - load(middle)
        for lane in range(0, width, LANES):
            powers = middle + LANES + lane
            value, slope = load(powers + (width - 1) * width), splat(0.0)
            for power in range(width - 2, -1, -1):
                slope = value if power == width - 2 else slope * offset + value
                value = value * offset + load(powers + power * width)
            store(basis + 2 * width * point + lane, value + slope * (x - near))
            store(basis + 2 * width * point + width + lane, slope)
