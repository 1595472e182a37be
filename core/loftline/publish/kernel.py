"""The one compiled entry to evaluation. It is the same machine code for every spec and every shape of `x`."""

from typing import Any

from loftline import simd
from loftline.arrays import MAX_MAGNITUDE
from loftline.basis.tables import PIECE
from loftline.jit import brief, inline, kernel
from loftline.publish import objects
from loftline.publish.block import new_block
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
    plain_size,
)
from loftline.publish.outputs import Batch, Source, evaluate_block
from loftline.publish.plan import RANGE, SIZES, SLOT, Plan
from loftline.simd import LANES, Pointer, floats_at

# How a call ended. Only the first two leave results. The last two have written nothing.
INSIDE, OUTSIDE, OVERFLOW, REFUSED, NO_MEMORY = range(5)

# In coefficients read: some tens of microseconds. A shorter call would spend longer on getting the GIL back.
LONG_CALL = 1 << 17
CACHE_LINE = 64  # bytes

_sizes, _ranges, _slots, _pieces = map(simd.array_maker, (SIZES, RANGE, SLOT, PIECE))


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


@inline
def _numbers(array: Object) -> Pointer:
    return floats_at(data(address(array)))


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
    known, sizes = objects.item(plan, 0), _sizes(*contents(plan, 0))[0]
    inputs, outputs = sizes.inputs, sizes.outputs
    rows = _count_rows(address(x), address(value), address(jacobian), known, inputs, outputs)
    alone = rows >= 0 and objects.dimensions(address(x))[0] == 1
    if (
        rows < 0
        or plain_size(address(coefficients), known, FLOAT, READABLE) != sizes.coefficients
        or plain_size(address(affine), known, FLOAT, READABLE) != outputs * (1 + inputs)
        or plain_size(address(gains), known, FLOAT, READABLE) != outputs * inputs
        or not (alone or plain_size(address(inside), known, FLAG, WRITABLE) == rows)
    ):
        return REFUSED
    source = Source(
        outputs,
        _ranges(*contents(plan, 1)),
        _slots(*contents(plan, 2)),
        _pieces(*contents(plan, 3)),
        objects.integers_at(contents(plan, 4)[0]),
        floats_at(contents(plan, 5)[0]),
        _numbers(coefficients),
        _numbers(affine),
        data(address(gains)),
    )
    size = min(sizes.block, (rows + LANES - 1) & -LANES)
    needed = 8 * (size * sizes.scratch + len(source.slots)) + CACHE_LINE
    memory = simd.stack_space() if needed <= simd.STACK_SPACE else objects.allocate(needed)
    if not memory:
        return NO_MEMORY
    scratch = floats_at((memory + CACHE_LINE) & -CACHE_LINE)
    block = new_block(sizes, size, scratch)
    flags = objects.flags_at(memory if alone else data(address(inside)))  # the first byte is spare
    batch = Batch(_numbers(x), _numbers(value), _numbers(jacobian), flags)
    ordered = plain_size(address(order), known, ROW_NUMBER, READABLE) == rows
    visits = objects.integers_at(data(address(order)) if ordered else 0)

    thread = objects.release_gil() if rows * sizes.work > LONG_CALL else 0
    for row in range(rows):
        flags[row] = 1
    for slot in range(len(source.slots)):
        block.located[slot] = -1
    finite, start = True, 0
    if rows == 1:  # a second copy of the code, in which every loop across points has folded away
        block.rows[0] = 0
        finite, start = evaluate_block(source, batch, new_block(sizes, rows * LANES, scratch), rows, start), 1
    while start < rows:
        count = min(size, rows - start)
        for point in range(count):
            block.rows[point] = visits[start + point] if ordered else start + point
        for point in range(count if ordered else 0):  # the processor cannot foresee these rows
            simd.prepare_to_write(batch.value + block.rows[point] * outputs)
            for column in range(0, outputs * inputs, CACHE_LINE // 8):
                simd.prepare_to_write(batch.jacobian + block.rows[point] * outputs * inputs + column)
        finite &= evaluate_block(source, batch, block, count, start)
        start += count
    if thread:
        objects.take_gil(thread)

    ending = OVERFLOW if not finite else OUTSIDE if alone and not flags[0] else INSIDE
    if needed > simd.STACK_SPACE:
        objects.free(memory)
    return ending


def load() -> None:
    """Compile the kernel, or read it from the cache, and put it in `evaluate`'s place."""
    dispatcher: Any = brief(_evaluate)  # it lets go of the GIL for itself, in long calls
    # This is the machine code's own entry, without Numba's choice among signatures.
    globals()["evaluate"] = dispatcher.compile((objects.borrowed,) * 9)


def evaluate(*arguments: object) -> int:
    """Takes what `_evaluate` takes.

    `inside` may be None if x is one point, for which the ending tells. `order` is None, or the rows in the order in
    which to visit them.
    """
    load()
    return evaluate(*arguments)
