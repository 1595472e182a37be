"""Python objects as a kernel sees them.

Numba's ordinary dispatch of a version's arrays takes over a microsecond, several times as long as evaluating a spline.
So the entry kernel takes objects, and reads the fields that NumPy's C interface fixes for every extension module:
those behind PyArray_DATA, PyArray_NDIM, PyArray_DIMS, PyArray_DESCR and PyArray_FLAGS. They are checked at import.
"""

import ctypes
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, models, register_model, unbox

from loftline.binary_layout import require_layout
from loftline.jit import inline
from loftline.simd import Builder, Pointer, Value, call, instruction, integer, integers

Object = Any

# In 8-byte words from the start of an object.
_BODY = object.__basicsize__ // 8
_TYPE, _DATA, _NDIM, _SHAPE, _DTYPE, _FLAGS = _BODY - 1, _BODY, _BODY + 1, _BODY + 2, _BODY + 5, _BODY + 6
_DTYPE_CODES = _BODY + 1  # a dtype's kind, char and byteorder, a byte each

_C_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x001, 0x100, 0x400
READABLE = _C_CONTIGUOUS | _ALIGNED
WRITABLE = READABLE | _WRITEABLE
FLOAT, FLAG, ROW_NUMBER = (ord(np.dtype(kind).char) for kind in (np.float64, np.bool_, np.int64))


def _word(thing: object, index: int) -> int | None:
    """None beyond the object's end."""
    return ctypes.c_int64.from_address(id(thing) + 8 * index).value if 8 * index < type(thing).__basicsize__ else None


def _is_as_expected(array: np.ndarray) -> bool:
    """The shape's pointer is followed last, once the fields on both sides of it have proved to be in their places."""
    flags = _C_CONTIGUOUS * array.flags.c_contiguous | _WRITEABLE * array.flags.writeable | _ALIGNED
    words = (_TYPE, id(np.ndarray)), (_DATA, array.ctypes.data), (_DTYPE, id(array.dtype))
    codes = int.from_bytes(f"{array.dtype.char}{array.dtype.byteorder}".encode(), "little")
    return (
        all(_word(array, index) == word for index, word in words)
        and (_word(array, _NDIM) or 0) & 0xFF == array.ndim
        and (_word(array, _FLAGS) or 0) & WRITABLE == flags
        and (_word(array.dtype, _DTYPE_CODES) or 0) >> 8 & 0xFFFF == codes
        and tuple((ctypes.c_int64 * array.ndim).from_address(_word(array, _SHAPE) or 0)) == array.shape
    )


def _check_layout() -> None:
    native = sys.implementation.name == "cpython" and sys.byteorder == "little" and sys.maxsize > 1 << 62
    probes = np.empty((2, 3)), np.empty((5, 3, 2), ">f8").T, np.frombuffer(bytes(7), np.bool_)
    require_layout(native and all(map(_is_as_expected, probes)), "NumPy's array")


_check_layout()

_I64, _BYTES = ir.IntType(64), ir.IntType(8).as_pointer()


class _BorrowedType(types.Type):  # type: ignore[misc]
    """Any Python object, passed as it is. The caller's reference keeps it alive."""


register_model(_BorrowedType)(models.OpaqueModel)
unbox(_BorrowedType)(lambda _kind, thing, _context: NativeValue(thing))
borrowed = _BorrowedType("borrowed")


@instruction(integer(borrowed))
def address(builder: Builder, thing: Value) -> Value:
    return builder.ptrtoint(thing, _I64)


def _pointer_to(element: Any, kind: Any) -> Any:
    return instruction(kind(integer))(lambda builder, at: builder.inttoptr(at, element.as_pointer()))


integers_at = _pointer_to(_I64, integers)
flags_at = _pointer_to(ir.IntType(8), types.CPointer(types.uint8))


@instruction(integer(borrowed, integer))
def item(builder: Builder, sequence: Value, index: Value) -> Value:
    """The address of a tuple's item."""
    return address(builder, call(builder, "PyTuple_GetItem", _BYTES, sequence, index))


@instruction(integer(integer))
def allocate(builder: Builder, size: Value) -> Value:
    return address(builder, call(builder, "PyMem_RawMalloc", _BYTES, size))


@instruction(types.void(integer))
def free(builder: Builder, at: Value) -> None:
    call(builder, "PyMem_RawFree", ir.VoidType(), builder.inttoptr(at, _BYTES))


@instruction(integer())
def release_gil(builder: Builder) -> Value:
    return address(builder, call(builder, "PyEval_SaveThread", _BYTES))


@instruction(types.void(integer))
def take_gil(builder: Builder, thread: Value) -> None:
    call(builder, "PyEval_RestoreThread", ir.VoidType(), builder.inttoptr(thread, _BYTES))


@inline
def data(array: int) -> int:
    at: int = integers_at(array)[_DATA]
    return at


@inline
def dimensions(array: int) -> tuple[int, Pointer]:
    """How many axes, and their lengths."""
    return integers_at(array)[_NDIM] & 0xFF, integers_at(integers_at(array)[_SHAPE])


@inline
def contents(plan: Object, index: int) -> tuple[int, int]:
    """The address and length of the data of a flat array in a tuple."""
    array = item(plan, index)
    return integers_at(array)[_DATA], integers_at(integers_at(array)[_SHAPE])[0]


@inline
def plain_size(thing: int, known_array: int, code: int, needed: int) -> int:
    """The number of elements, if this is exactly an ndarray, of that native dtype and with those flags. Else -1."""
    fields = integers_at(thing)
    if fields[_TYPE] != integers_at(known_array)[_TYPE] or fields[_FLAGS] & needed != needed:
        return -1
    codes = integers_at(fields[_DTYPE])[_DTYPE_CODES]
    if codes >> 8 & 0xFF != code or codes >> 16 & 0xFF == 62:  # ">"
        return -1
    (axes, shape), size = dimensions(thing), 1
    while axes:
        axes -= 1
        size *= shape[axes]
    return size
