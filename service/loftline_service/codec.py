"""JSON and msgpack. Large arrays go a row at a time, so that no single call keeps the GIL from replies."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np

from loftline import wire
from loftline.arrays import Floats, as_rows
from loftline.errors import InputError
from loftline.spec.limits import MAX_INPUTS
from loftline_service.problems import Refusal

T = TypeVar("T")
Row = float | None | list[float | None]  # null is NaN, which only y may hold

MAX_ROW_BYTES = 128 * MAX_INPUTS  # room for full precision and deep indentation
CHUNK = 256  # rows converted in one call

# The first byte of a msgpack array: with its length in the low four bits, or in the next 16 or 32.
_ARRAY_32 = 0xDD
_MSGPACK_ARRAYS = bytes([*range(0x90, 0xA0), 0xDC, _ARRAY_32])
_MSGPACK_MAPS = bytes([*range(0x80, 0x90), 0xDE, 0xDF])


class Codec:
    def __init__(self, library: Any, media_type: str, list_starts: bytes, map_starts: bytes) -> None:
        self.media_type, self._library = media_type, library
        self._list_starts, self._map_starts = list_starts, map_starts
        self.encode: Callable[[object], bytes] = library.Encoder(enc_hook=self._array).encode
        self._row = library.Decoder(Row).decode

    def decode(self, data: bytes | bytearray | msgspec.Raw, kind: type[T], label: str = "the body") -> T:
        try:
            result: T = self._library.decode(data, type=kind)
        except msgspec.ValidationError as error:
            raise InputError(f"{label}: {error}") from error
        except RecursionError as error:
            raise Refusal(400, f"{label} is nested too deeply") from error
        except ValueError as error:
            detail, text = f"{label} is not valid {self.media_type}: {error}", bytes(data)
            if b"NaN" in text or b"Infinity" in text:
                detail += "; JSON cannot hold NaN or Infinity, so send null for a y that was not measured"
            raise Refusal(400, detail) from error
        return result

    def rows(self, raw: msgspec.Raw, label: str, names: Sequence[str], gaps: bool = False) -> tuple[Floats, bool]:
        """Checked rows, and whether they were written as one bare row. With `gaps`, null is a value not measured."""
        if self.is_packed(raw):
            array = _unpacked(self.decode(raw, wire.Array, label), label)
            rows = as_rows(array, label, names, gaps)
            _require_rows(len(rows))
            return rows, array.ndim < 2 and len(rows) == 1
        first = memoryview(raw)[0]
        if first not in self._list_starts:
            return as_rows(self.decode(raw, float, label), label, names, gaps), True
        if first == _ARRAY_32:  # refused by its stated length, before a list of that length is made
            _require_rows(int.from_bytes(memoryview(raw)[1:5]))
        items = self.decode(raw, list[msgspec.Raw], label)
        _require_rows(len(items))
        if not items:
            return np.empty((0, len(names))), False
        nested = isinstance(self._item(items[0], 0, label), list)
        array = np.empty((len(items), len(names)) if nested else len(items))
        for start in range(0, len(items), CHUNK):
            chunk = [self._item(item, row, label) for row, item in enumerate(items[start : start + CHUNK], start)]
            for row, item in enumerate(chunk, start):
                if isinstance(item, list) != nested or (isinstance(item, list) and len(item) != len(names)):
                    raise InputError(f"{label}, row {row}: each row needs {len(names)} columns ({', '.join(names)})")
            array[start : start + CHUNK] = chunk
        rows = as_rows(array, label, names, gaps)
        return rows, array.ndim == 1 and len(rows) == 1

    def is_packed(self, raw: msgspec.Raw) -> bool:
        """Whether rows came as a `wire.Array`."""
        return memoryview(raw)[0] in self._map_starts

    def is_given(self, raw: msgspec.Raw) -> bool:
        """False for a key that is absent or null."""
        return memoryview(raw) not in (b"", self.encode(None))

    def _item(self, item: msgspec.Raw, row: int, label: str) -> Row:
        if len(item) > MAX_ROW_BYTES:
            raise InputError(f"{label}, row {row}: it is {len(item):,} bytes long; send one row for each sample")
        try:
            result: Row = self._row(item)
        except ValueError as error:
            raise InputError(f"{label}, row {row}: {str(error).replace('at `$[', 'in column `[')}") from error
        return result

    def _array(self, array: Any) -> Any:
        if array.ndim == 0 or len(array) <= CHUNK:
            return array.tolist()
        return [msgspec.Raw(self._library.encode(row.tolist())) for row in array]


JSON = Codec(msgspec.json, "application/json", b"[", b"{")
MSGPACK = Codec(msgspec.msgpack, wire.MSGPACK, _MSGPACK_ARRAYS, _MSGPACK_MAPS)


def _unpacked(array: wire.Array, label: str) -> Floats:
    if len(array.shape) > 2:
        raise InputError(f"{label} has {len(array.shape):,} axes; it must be one row, or rows and columns")
    if len(array.data) != (size := wire.FLOAT_BYTES * math.prod(array.shape)):
        raise InputError(f"{label} has {len(array.data):,} bytes; float64 of shape {array.shape} needs {size:,}")
    return array.unpack()


def _require_rows(rows: int) -> None:
    if rows > wire.MAX_BATCH_ROWS:
        raise Refusal(413, f"the batch has {rows:,} rows; the limit is {wire.MAX_BATCH_ROWS:,}")
