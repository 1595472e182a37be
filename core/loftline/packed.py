"""Nested named tuples of arrays, laid out once as kernels hold them.

Numba converts each array in each call, which for a learner's hundred arrays takes longer than learning a sample.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numba
import numpy as np
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, typeof_impl, unbox

Value = TypeVar("Value", bound=tuple[Any, ...])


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


class _PackedType(types.Type):  # type: ignore[misc]
    def __init__(self, content: Any) -> None:
        self.content = content
        super().__init__(f"packed {content}")


register_model(_PackedType)(models.OpaqueModel)
typeof_impl.register(Packed)(lambda packed, _context: _PackedType(numba.typeof(packed.value)))
unbox(_PackedType)(lambda _kind, packed, context: NativeValue(context.pyapi.long_as_voidptr(packed)))

if TYPE_CHECKING:

    def unpack(packed: Packed[Value]) -> Value: ...

else:

    @intrinsic
    def unpack(_typing, packed):
        def load(context, builder, _signature, arguments):
            return builder.load(builder.bitcast(arguments[0], context.get_value_type(packed.content).as_pointer()))

        return packed.content(packed), load
