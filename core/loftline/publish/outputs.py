"""Every output of a version, for a block of points."""

from typing import NamedTuple

import numpy as np

from loftline import simd
from loftline.arrays import Records
from loftline.basis.row import gain_weight
from loftline.jit import inline
from loftline.publish.block import PARTIALS, SEARCH_WIDTH, Block, locate, read_points, start_output, write_output
from loftline.publish.tiles import add_piece
from loftline.simd import LANES, Pointer, splat, store

_floats = simd.array_maker(np.dtype(float))


class Source(NamedTuple):
    """A version, as its plan's arrays and its own."""

    outputs: int
    ranges: Records
    slots: Records
    pieces: Records
    first_piece: Pointer
    numbers: Pointer
    coefficients: Pointer
    affine: Pointer
    gains: int  # an address


class Batch(NamedTuple):
    """The caller's arrays."""

    x: Pointer
    value: Pointer
    jacobian: Pointer
    inside: Pointer


@inline
def evaluate_block(source: Source, batch: Batch, block: Block, count: int, number: int) -> bool:
    """Evaluate the block's first `count` rows, and say whether all results are finite. `number` names the block."""
    inputs, outputs, finite = len(source.ranges), source.outputs, True
    for point in range(count, (count + LANES - 1) & -LANES):
        block.rows[point] = block.rows[count - 1]
        for lane in range(0, PARTIALS, LANES):
            store(block.partials + PARTIALS * point + lane, splat(0.0))
    read_points(block, count, source.ranges, batch.x, batch.inside)
    for output in range(outputs):
        start_output(block, count, source.ranges, source.affine + output * (1 + inputs))
        gains = _floats(source.gains + 8 * output * inputs, inputs)
        for index in range(source.first_piece[output], source.first_piece[output + 1]):
            piece = source.pieces[index]
            weight = gain_weight(piece, gains)
            if weight == 0.0:  # as every pinned piece is until a fault
                continue
            for axis in range(piece.rank):
                if block.located[piece.slot[axis]] != number:
                    block.located[piece.slot[axis]], slot = number, source.slots[piece.slot[axis]]
                    if slot.width > LANES:
                        locate(block, count, slot, source.numbers, 2 * LANES, True)
                    elif slot.cells > SEARCH_WIDTH + 1:
                        locate(block, count, slot, source.numbers, LANES, True)
                    else:
                        locate(block, count, slot, source.numbers, LANES, False)
            add_piece(block, count, source.slots, piece, weight, source.coefficients)
        finite &= write_output(block, count, inputs, outputs, batch.value + output, batch.jacobian + output * inputs)
    return finite
