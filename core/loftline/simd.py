"""Four-lane vectors and bare pointers for kernels, as portable LLVM instructions.

Numba vectorises only long loops, and a spline's loops are four steps long. Each function here emits instructions:
kernels call it without the leading `builder`. Vectors take +, -, * and /, and pointers take +.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numba.np.arrayobj import populate_array

from loftline.arrays import Floats, Ints
from loftline.jit import inline

Vector = Any
Pointer = Any
Builder = Any  # llvmlite's, and the values that it makes
Value = Any

LANES = 4
ALL_LANES = (1 << LANES) - 1  # as `at_most` reports them
STACK_SPACE = 1 << 13  # bytes: enough for a few points of most models, and little for any thread

_I32, _I64, _VECTOR = ir.IntType(32), ir.IntType(64), ir.VectorType(ir.DoubleType(), LANES)
_LANE_NUMBERS = ir.Constant(ir.VectorType(_I64, LANES), list(range(LANES)))


class _VectorType(types.Type):  # type: ignore[misc]
    pass


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))

vector, number, integer = _VectorType("vector"), types.float64, types.int64
floats, integers, flags = types.CPointer(number), types.CPointer(integer), types.CPointer(types.uint8)
four_offsets, four_vectors = types.UniTuple(integer, LANES), types.UniTuple(vector, LANES)


def instruction(*signatures: Any, standing_for: Any = None) -> Callable[[Callable[..., Value]], Any]:
    """Make an emitter callable from kernels, under its own name or as an operator."""

    def register(emit: Callable[..., Value]) -> Any:
        key = standing_for or emit
        template = type(emit.__name__, (ConcreteTemplate,), {"key": key, "cases": list(signatures)})
        infer_global(key, types.Function(template))
        for signature in signatures:
            lower_builtin(key, *signature.args)(lambda _context, builder, _signature, values: emit(builder, *values))
        return emit

    return register


def call(builder: Builder, name: str, result: Any, *arguments: Value) -> Value:
    """Call an LLVM intrinsic, or a C function that the process has loaded."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _shuffle(builder: Builder, a: Value, b: Value, lanes: list[int]) -> Value:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


@instruction(vector(number))
def splat(builder: Builder, value: Value) -> Value:
    """The value in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _I32(0))
    return _shuffle(builder, first, first, [0] * LANES)


@instruction(floats(integer))
def floats_at(builder: Builder, address: Value) -> Value:
    return builder.inttoptr(address, ir.DoubleType().as_pointer())


@inline
def start(array: Floats | Ints) -> Pointer:
    """Of a C-ordered array. For one of integers, take `as_integers` of it."""
    return floats_at(array.ctypes.data)


def array_maker(dtype: np.dtype[Any]) -> Any:
    """An instruction that takes an address and a length, and gives a flat array of this dtype."""
    kind = types.Array(from_dtype(dtype), 1, "C")

    def array_at(builder: Builder, at: Value, length: Value) -> Value:
        array, step = cpu_target.target_context.make_array(kind)(cpu_target.target_context, builder), dtype.itemsize
        populate_array(array, builder.inttoptr(at, array.data.type), [length], [_I64(step)], step, meminfo=None)
        return array._getvalue()

    return instruction(kind(integer, integer))(array_at)


@instruction(integer())
def stack_space(builder: Builder) -> Value:
    """The address of STACK_SPACE bytes that last as long as the calling kernel."""
    return builder.ptrtoint(cgutils.alloca_once(builder, ir.DoubleType(), STACK_SPACE // 8), _I64)


@instruction(vector(floats))
def load(builder: Builder, at: Value) -> Value:
    return builder.load(builder.bitcast(at, _VECTOR.as_pointer()), align=8)


@instruction(vector(floats, integer))
def load_first(builder: Builder, at: Value, count: Value) -> Value:
    """Read only the first `count` lanes. The rest are zero."""
    return call(builder, "llvm.masked.load.v4f64.p0", _VECTOR, at, _I32(8), _first(builder, count), _VECTOR(None))


@instruction(types.void(floats, integer, vector))
def store_first(builder: Builder, at: Value, count: Value, value: Value) -> None:
    call(builder, "llvm.masked.store.v4f64.p0", ir.VoidType(), value, at, _I32(8), _first(builder, count))


def _first(builder: Builder, count: Value) -> Value:
    return builder.icmp_signed("<", _LANE_NUMBERS, splat(builder, count))


@instruction(types.void(floats, vector))
def store(builder: Builder, at: Value, value: Value) -> None:
    builder.store(value, builder.bitcast(at, _VECTOR.as_pointer()), align=8)


def _pair_at(builder: Builder, at: Value, offset: Value) -> Value:
    return builder.bitcast(_advance(builder, at, offset), ir.VectorType(ir.DoubleType(), 2).as_pointer())


@instruction(vector(floats, integer))
def load_pairs(builder: Builder, at: Value, gap: Value) -> Value:
    """Two numbers, and the two that start `gap` after them."""
    low, high = (builder.load(_pair_at(builder, at, offset), align=8) for offset in (_I64(0), gap))
    return _shuffle(builder, low, high, [0, 1, 2, 3])


@instruction(types.void(floats, integer, vector))
def store_pairs(builder: Builder, at: Value, gap: Value, value: Value) -> None:
    for offset, lanes in ((_I64(0), [0, 1]), (gap, [2, 3])):
        builder.store(_shuffle(builder, value, value, lanes), _pair_at(builder, at, offset), align=8)


@instruction(types.UniTuple(vector, 2)(floats))
def load_interleaved(builder: Builder, at: Value) -> Value:
    """The even and the odd ones of the next 2 * LANES numbers."""
    a, b = load(builder, at), load(builder, _advance(builder, at, _I64(LANES)))
    return cgutils.pack_array(builder, [_shuffle(builder, a, b, lanes) for lanes in ([0, 2, 4, 6], [1, 3, 5, 7])])


@instruction(types.void(floats, vector, vector))
def store_interleaved(builder: Builder, at: Value, even: Value, odd: Value) -> None:
    store(builder, at, _shuffle(builder, even, odd, [0, 4, 1, 5]))
    store(builder, _advance(builder, at, _I64(LANES)), _shuffle(builder, even, odd, [2, 6, 3, 7]))


@instruction(vector(floats, four_offsets))
def gather(builder: Builder, at: Value, offsets: Value) -> Value:
    result = _VECTOR(None)
    for lane in range(LANES):
        element = builder.load(builder.gep(at, [builder.extract_value(offsets, lane)]))
        result = builder.insert_element(result, element, _I32(lane))
    return result


@instruction(types.void(floats, four_offsets, vector))
def scatter(builder: Builder, at: Value, offsets: Value, value: Value) -> None:
    """Where offsets are equal, the lowest lane wins."""
    for lane in reversed(range(LANES)):
        element = builder.extract_element(value, _I32(lane))
        builder.store(element, builder.gep(at, [builder.extract_value(offsets, lane)]))


@instruction(types.void(floats))
def prepare_to_write(builder: Builder, at: Value) -> None:
    """Start fetching a cache line."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), at, _I32(1), _I32(3), _I32(1))


@instruction(vector(vector, vector, vector, vector))
def lane_sums(builder: Builder, a: Value, b: Value, c: Value, d: Value) -> Value:
    """(sum(a), sum(b), sum(c), sum(d))."""

    def fold(p: Value, q: Value, these: list[int], those: list[int]) -> Value:
        return builder.fadd(_shuffle(builder, p, q, these), _shuffle(builder, p, q, those))

    pairs = [fold(p, q, [0, 4, 2, 6], [1, 5, 3, 7]) for p, q in ((a, b), (c, d))]
    return fold(pairs[0], pairs[1], [0, 1, 6, 7], [2, 3, 4, 5])


@instruction(vector(vector))
def magnitude(builder: Builder, value: Value) -> Value:
    return call(builder, "llvm.fabs.v4f64", _VECTOR, value)


@instruction(types.void(integers, integer))
def store_run(builder: Builder, at: Value, first: Value) -> None:
    """Write LANES consecutive integers."""
    run = builder.add(splat(builder, first), _LANE_NUMBERS)
    builder.store(run, builder.bitcast(at, run.type.as_pointer()), align=8)


@instruction(number(vector))
def total(builder: Builder, value: Value) -> Value:
    halves = builder.fadd(value, _shuffle(builder, value, value, [2, 3, 0, 1]))
    return builder.fadd(builder.extract_element(halves, _I32(0)), builder.extract_element(halves, _I32(1)))


@instruction(four_vectors(four_vectors))
def transpose(builder: Builder, rows: Value) -> Value:
    a, b, c, d = cgutils.unpack_tuple(builder, rows)
    pairs = [[_shuffle(builder, p, q, [k, k + 4, k + 2, k + 6]) for p, q in ((a, b), (c, d))] for k in (0, 1)]
    halves = [0, 1, 4, 5], [2, 3, 6, 7]
    return cgutils.pack_array(builder, [_shuffle(builder, p, q, half) for half in halves for p, q in pairs])


@instruction(vector(vector, vector, vector))
def clip(builder: Builder, value: Value, low: Value, high: Value) -> Value:
    raised = builder.select(builder.fcmp_ordered(">", value, low), value, low)
    return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)


@instruction(integer(vector, vector))
def at_most(builder: Builder, a: Value, b: Value) -> Value:
    """A bit for each lane in which a <= b."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES)), _I64)


@instruction(integer(floats, vector))
def count_reached(builder: Builder, at: Value, value: Value) -> Value:
    """How many of the next 2 * LANES numbers are at most `value`, whose lanes are equal."""
    wide = builder.shuffle_vector(value, value, ir.VectorType(_I32, 2 * LANES)(None))
    reached = builder.fcmp_ordered("<=", builder.load(builder.bitcast(at, wide.type.as_pointer()), align=8), wide)
    return builder.ctpop(builder.zext(builder.bitcast(reached, ir.IntType(2 * LANES)), _I64))


@instruction(integers(floats))
def as_integers(builder: Builder, at: Value) -> Value:
    return builder.bitcast(at, _I64.as_pointer())


def _advance(builder: Builder, at: Value, count: Value) -> Value:
    return builder.gep(at, [count])


for _operator in (operator.add, operator.iadd):
    instruction(floats(floats, integer), integers(integers, integer), standing_for=_operator)(_advance)
for _operators, _emit in (
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub,), ir.IRBuilder.fsub),
    ((operator.truediv,), ir.IRBuilder.fdiv),
    ((operator.mul, operator.imul), ir.IRBuilder.fmul),
):
    for _operator in _operators:
        instruction(vector(vector, vector), standing_for=_operator)(_emit)
