"""Nested named tuples of arrays, laid out once as kernels hold them.

Numba converts each array in each call, which for a learner's hundred arrays takes longer than learning a sample.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from loftline.binary_layout import require_layout

Value = TypeVar("Value", bound=tuple[Any, ...])

ARRAY_FIELDS = "meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides"  # as `_describe` writes them


class Packed(int, Generic[Value]):
    """The layout's address. Pass it to an `EntryPoint`, whose kernel calls `unpack`. It keeps the arrays alive."""

    value: Value
    _words: np.ndarray

    def __new__(cls, value: Value) -> Self:
        words = np.array([*_describe(value)], np.int64)
        packed = super().__new__(cls, words.ctypes.data)
        packed.value, packed._words = value, words
        return packed

    def __reduce__(self) -> tuple[type, tuple[Value]]:
        """A copy's arrays lie elsewhere."""
        return Packed, (self.value,)


def _describe(value: tuple[Any, ...]) -> Iterator[int]:
    """The fields of Numba's array structure, with no owner to count references for."""
    for member in value:
        if isinstance(member, np.ndarray):
            yield from (0, 0, member.size, member.itemsize, member.ctypes.data, *member.shape, *member.strides)
        else:
            yield from _describe(member)


class _Probe(NamedTuple):
    matrix: np.ndarray
    pair: tuple[np.ndarray, np.ndarray]
    nothing: tuple[()]
    flags: np.ndarray


def _words(kind: Any) -> list[str]:
    """An LLVM type's scalars, in memory order."""
    if isinstance(kind, ir.Aggregate):
        return [word for element in kind.elements for word in _words(element)]
    return ["pointer" if isinstance(kind, ir.PointerType) else str(kind)]


def _check_layout() -> None:
    """Asks Numba's own description of its types, so nothing is compiled and no memory is read."""
    matrix, line, flags = np.empty((2, 3)), np.empty(2), np.empty(2, bool)
    expected = [
        word for rank in (2, 1, 1, 1) for word in ("pointer", "pointer", "i64", "i64", "pointer", *["i64"] * 2 * rank)
    ]
    held = default_manager[numba.typeof(_Probe(matrix, (line, line), (), flags))].get_value_type()
    fields = getattr(default_manager[numba.typeof(matrix)], "_fields", ())
    require_layout(tuple(fields) == ARRAY_FIELDS and _words(held) == expected, "Numba's tuple of arrays")


_check_layout()


class _PackedType(types.BaseTuple):  # type: ignore[misc]
    """A named tuple that stays where it lies, so that passing it on is passing one pointer.

    By value, each call would spell out every field of every array, and most of the compile time would go on those.
    """

    def __init__(self, content: Any) -> None:
        self.content = content
        # The name goes into every symbol, so it is kept short.
        super().__init__(f"{content.instance_class.__name__}_{sha256(content.name.encode()).hexdigest()[:16]}")
        self.types = tuple(_PackedType(kind) if isinstance(kind, types.BaseNamedTuple) else kind for kind in content)

    def __len__(self) -> int:
        return len(self.types)

    def __getitem__(self, index: int) -> Any:
        return self.types[index]


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _PackedType

    def generic_resolve(self, packed: _PackedType, name: str) -> Any:
        return dict(zip(packed.content.fields, packed.types, strict=True)).get(name)


def _by_name(context: Any, builder: Any, packed: _PackedType, address: Any, name: str) -> Any:
    return _field(context, builder, packed, address, packed.content.fields.index(name))


def _by_position(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, index = arguments
    return _field(context, builder, signature.args[0], address, range(len(signature.args[0]))[index])


def _field(context: Any, builder: Any, packed: _PackedType, address: Any, index: int) -> Any:
    whole = builder.bitcast(address, context.get_value_type(packed.content).as_pointer())
    field = cgutils.gep_inbounds(builder, whole, 0, index)
    return builder.bitcast(field, address.type) if isinstance(packed[index], _PackedType) else _read(builder, field)


def _read(builder: Any, at: Any) -> Any:
    """Word by word, each marked as never changing, or every write to an array would have it read again."""
    kind = at.type.pointee
    if not isinstance(kind, ir.Aggregate):
        word = builder.load(at)
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word
    value = kind(ir.Undefined)
    for index in range(len(kind.elements)):
        value = builder.insert_value(value, _read(builder, cgutils.gep_inbounds(builder, at, 0, index)), index)
    return value


lower_getattr_generic(_PackedType)(_by_name)
lower_builtin("static_getitem", _PackedType, types.IntegerLiteral)(_by_position)
register_model(_PackedType)(models.OpaqueModel)
typeof_impl.register(Packed)(lambda packed, _context: _PackedType(numba.typeof(packed.value)))
unbox(_PackedType)(lambda _kind, packed, context: NativeValue(context.pyapi.long_as_voidptr(packed)))

if TYPE_CHECKING:

    def unpack(packed: Packed[Value]) -> Value: ...

else:

    @intrinsic
    def unpack(_typing, packed):
        return packed(packed), lambda _context, _builder, _signature, arguments: arguments[0]
