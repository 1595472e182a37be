"""From a caller's arrays to a frame's bytes, with every check that the service would make."""

import struct
from math import hypot
from typing import Any

from numpy import dtype, ndarray
from numpy.typing import ArrayLike

from loftline import wire
from loftline.arrays import MAX_MAGNITUDE, as_floats, as_rows
from loftline.errors import InputError
from loftline.spec import Spec
from loftline_client.errors import refusal

_DOUBLE, _FLOAT = struct.Struct("<d").pack, dtype(float)

Rows = tuple[tuple[int, ...], int, bytes, bytes | None, bytes | None]  # the leading shape, the count, x, y and t


class Packer:
    def __init__(self, spec: Spec, welcome: wire.Welcome) -> None:
        self._inputs, self._outputs, self._welcome = spec.input_names, spec.output_names, welcome
        self._lagged = spec.lagged
        self._pack_x, self._pack_y = (struct.Struct(f"<{len(names)}d").pack for names in (self._inputs, self._outputs))

    def samples(self, x: Any, y: Any, t: Any) -> Rows:
        # A control loop's call is packed without NumPy. Whatever does not fit that takes the way that names the fault.
        usual = type(x) is type(y) is ndarray and x.dtype is y.dtype is _FLOAT and isinstance(t, float)
        if usual and self._welcome.may_write:
            try:
                inputs, outputs = x.tolist(), y.tolist()
                if hypot(*inputs, *outputs, t) <= MAX_MAGNITUDE:
                    return (), 1, self._pack_x(*inputs), self._pack_y(*outputs), _DOUBLE(t)
            except (TypeError, struct.error):
                pass
        return self._any_samples(x, y, t)

    def _any_samples(self, x: ArrayLike, y: ArrayLike | None, t: ArrayLike | None) -> Rows:
        lead, rows, packed_x = pack_rows(x, "x", self._inputs)
        packed_y = packed_t = None
        if t is not None:
            _, times, packed_t = _pack_time(t)
            if times != rows:
                raise InputError(f"t has {times} values; it needs one for each of the {rows} rows of x")
        elif self._lagged or (y is not None and self._welcome.needs_time):
            raise InputError(wire.TIME_MISSING)
        if y is not None:
            _, count, packed_y = pack_rows(y, "y", self._outputs)
            if count != rows:
                raise InputError(f"y has {count} rows; it needs one for each of the {rows} rows of x")
            if not self._welcome.may_write:
                raise refusal(403, wire.READ_ONLY)
        return lead, rows, packed_x, packed_y, packed_t


def pack_rows(values: ArrayLike, label: str, names: tuple[str, ...]) -> tuple[tuple[int, ...], int, bytes]:
    """The leading shape, the number of rows, and the checked bytes."""
    array = as_floats(values, label)
    bare = array.ndim < 2 and array.size == len(names)
    # For one row, a norm in plain Python is several times quicker than NumPy.
    if bare and hypot(*array.ravel().tolist()) <= MAX_MAGNITUDE:
        return (), 1, array.tobytes()
    rows = as_rows(array, label, names, gaps=label == "y")
    return () if bare else (len(rows),), len(rows), rows.tobytes()


def _pack_time(t: ArrayLike) -> tuple[tuple[int, ...], int, bytes]:
    if isinstance(t, float) and abs(t) <= MAX_MAGNITUDE:
        return (), 1, _DOUBLE(t)
    return pack_rows(t, "t", ("t",))
