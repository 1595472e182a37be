"""The one compiled entry to evaluation. It is the same machine code for every spec and every shape of `x`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from loftline.arrays import MAX_MAGNITUDE
from loftline.basis.row import gain_weight
from loftline.basis.tables import PIECE
from loftline.jit import inline, kernel
from loftline.publish import objects, simd
from loftline.publish.block import PARTIALS, locate, new_block, read_points, start_output, write_output
from loftline.publish.objects import (
    FLAG,
    FLOAT,
    READABLE,
    ROW_NUMBER,
    WRITABLE,
    Object,
    address,
    contents,
    data,
    floats_at,
    plain_size,
)
from loftline.publish.plan import RANGE, SIZES, SLOT, Plan
from loftline.publish.simd import LANES, splat, store
from loftline.publish.tiles import add_piece

# How a call ended. Only the first two leave results. The last two have written nothing.
INSIDE, OUTSIDE, OVERFLOW, REFUSED, NO_MEMORY = range(5)

# In coefficients read: some tens of microseconds. A shorter call would spend longer on getting the GIL back.
LONG_CALL = 1 << 17
CACHE_LINE = 64  # bytes

_sizes, _ranges, _slots, _pieces, _floats = map(objects.array_maker, (SIZES, RANGE, SLOT, PIECE, np.dtype(float)))


@inline
def _shaped(array: int, x: int, extra: int, outputs: int) -> bool:
    """Whether an array has x's leading axes and then `extra` more, starting with the outputs."""
    (axes, shape), (x_axes, x_shape) = objects.dimensions(array), objects.dimensions(x)
    same, axis = axes == x_axes - 1 + extra, 0
    while same and axis < x_axes - 1:
        same, axis = shape[axis] == x_shape[axis], axis + 1
    return same and (extra == 0 or shape[axis] == outputs)


@inline
def _apart(first: int, first_size: int, second: int, second_size: int) -> bool:
    return data(first) + 8 * first_size <= data(second) or data(second) + 8 * second_size <= data(first)


@inline
def _count_rows(x: int, value: int, jacobian: int, known: int, inputs: int, outputs: int) -> int:
    """How many points there are, or -1 unless x is finite and every array can be used just as it is."""
    size = plain_size(x, known, FLOAT, READABLE)
    if size < 0:
        return -1
    (axes, shape), rows = objects.dimensions(x), size // inputs
    if not (
        axes > 0
        and shape[axes - 1] == inputs
        and plain_size(value, known, FLOAT, WRITABLE) == rows * outputs
        and plain_size(jacobian, known, FLOAT, WRITABLE) == size * outputs
        and _shaped(value, x, 1, outputs)
        and _shaped(jacobian, x, 2, outputs)
        and _apart(x, size, value, rows * outputs)
        and _apart(x, size, jacobian, size * outputs)
        and _apart(value, rows * outputs, jacobian, size * outputs)
    ):
        return -1
    numbers, bad = floats_at(data(x)), 0
    for index in range(size):
        bad += not abs(numbers[index]) <= MAX_MAGNITUDE
    return -1 if bad else rows


@kernel
def _evaluate(
    plan: Plan,
    coefficients: Object,
    affine: Object,
    gains: Object,
    x: Object,
    value: Object,
    jacobian: Object,
    inside: Object,
    order: Object,
) -> int:
    known = objects.item(plan, 0)
    sizes, ranges = _sizes(*contents(plan, 0))[0], _ranges(*contents(plan, 1))
    slots, pieces = _slots(*contents(plan, 2)), _pieces(*contents(plan, 3))
    first_piece, numbers = objects.integers_at(contents(plan, 4)[0]), floats_at(contents(plan, 5)[0])
    inputs, outputs = sizes.inputs, sizes.outputs
    rows = _count_rows(address(x), address(value), address(jacobian), known, inputs, outputs)
    if (
        rows < 0
        or plain_size(address(coefficients), known, FLOAT, READABLE) != sizes.coefficients
        or plain_size(address(affine), known, FLOAT, READABLE) != outputs * (1 + inputs)
        or plain_size(address(gains), known, FLOAT, READABLE) != outputs * inputs
    ):
        return REFUSED
    alone = objects.dimensions(address(x))[0] == 1
    if not alone and plain_size(address(inside), known, FLAG, WRITABLE) != rows:
        return REFUSED
    ordered = plain_size(address(order), known, ROW_NUMBER, READABLE) == rows
    visits = objects.integers_at(data(address(order)) if ordered else 0)
    points, values, jacobians = (
        floats_at(data(address(x))),
        floats_at(data(address(value))),
        floats_at(data(address(jacobian))),
    )
    splines, lines = floats_at(data(address(coefficients))), floats_at(data(address(affine)))

    size = min(sizes.block, (rows + LANES - 1) & -LANES)
    memory = objects.allocate(8 * (size * sizes.scratch + len(slots)) + CACHE_LINE)
    if not memory:
        return NO_MEMORY
    block = new_block(sizes, size, floats_at((memory + CACHE_LINE) & -CACHE_LINE))
    flags = objects.flags_at(memory if alone else data(address(inside)))  # the first byte is spare
    thread = objects.release_gil() if rows * sizes.work > LONG_CALL else 0
    for row in range(rows):
        flags[row] = 1
    for number in range(len(slots)):
        block.located[number] = -1

    finite, start = True, 0
    while start < rows:
        count = min(size, rows - start)
        for point in range(count):
            block.rows[point] = visits[start + point] if ordered else start + point
        for point in range(count, (count + LANES - 1) & -LANES):
            block.rows[point] = block.rows[count - 1]
            for lane in range(0, PARTIALS, LANES):
                store(block.partials + PARTIALS * point + lane, splat(0.0))
        for point in range(count if ordered else 0):  # the processor cannot foresee these rows
            simd.prepare_to_write(values + block.rows[point] * outputs)
            for column in range(0, outputs * inputs, CACHE_LINE // 8):
                simd.prepare_to_write(jacobians + block.rows[point] * outputs * inputs + column)
        read_points(block, count, ranges, points, flags)
        for output in range(outputs):
            start_output(block, count, ranges, lines + output * (1 + inputs))
            for number in range(first_piece[output], first_piece[output + 1]):
                piece = pieces[number]
                weight = gain_weight(piece, _floats(data(address(gains)) + 8 * output * inputs, inputs))
                if weight == 0.0:  # as every pinned piece is until a fault
                    continue
                for axis in range(piece.rank):
                    if block.located[piece.slot[axis]] != start:
                        block.located[piece.slot[axis]], slot = start, slots[piece.slot[axis]]
                        if slot.width == LANES:
                            locate(block, count, slot, numbers, LANES)
                        else:
                            locate(block, count, slot, numbers, 2 * LANES)
                add_piece(block, count, slots, piece, weight, splines)
            finite &= write_output(block, count, inputs, outputs, values + output, jacobians + output * inputs)
        start += count

    if thread:
        objects.take_gil(thread)
    ending = OVERFLOW if not finite else OUTSIDE if alone and not flags[0] else INSIDE
    objects.free(memory)
    return ending


@cache
def evaluator() -> Callable[..., int]:
    """`_evaluate` itself, without Numba's choice among signatures.

    `inside` is needed unless x is one point, for which the result tells. `order` is None, or the rows in the
    order in which to visit them.
    """
    dispatcher: Any = _evaluate
    dispatcher.targetoptions["nogil"] = False  # it lets go for itself, in long calls
    entry: Callable[..., int] = dispatcher.compile((objects.borrowed,) * 9)
    return entry
