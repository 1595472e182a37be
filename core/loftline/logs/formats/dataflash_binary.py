"""DataFlash `.bin` files. pymavlink finds and describes the messages, and NumPy gathers their fields."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.errors import needs_extra
from loftline.logs.formats.damage import reading_as
from loftline.logs.formats.dataflash import DataFlash

with needs_extra("logs"):
    from pymavlink.DFReader import FORMAT_TO_STRUCT, DFReader_binary

_HEADER_BYTES = 3  # of a message: two of signature, and its kind


class _Index(DFReader_binary):  # type: ignore[misc]
    def init_clock(self) -> None:
        """Times are read as they are. In a log with no GPS, the search for a date would decode every message."""


class BinaryDataFlash(DataFlash):
    def _index(self, path: Path) -> list[tuple[Any, Ints]]:
        found = []
        with reading_as("a DataFlash log"), _Index(str(path)) as reader:
            for kind, message in reader.formats.items():
                starts = np.array(reader.offsets[kind], np.int64)
                found.append((message, starts[starts + message.len <= len(self._file.bytes)]))  # power may fail
        self.notes += self._file.unread_notes(sum(message.len * len(starts) for message, starts in found))
        return found

    def _numbers(self, message: Any, starts: Ints, columns: Sequence[str]) -> list[Floats]:
        fields = (_field(message, column) for column in columns)
        return [self._file.numbers(starts + offset, np.dtype(f"<{code}")) * scale for offset, code, scale in fields]

    def _words(self, message: Any, starts: Ints, column: str) -> np.ndarray:
        offset, code, _ = _field(message, column)
        words = self._file.gather(starts + offset, np.dtype(f"S{struct.calcsize(code)}"))
        raw, inverse = np.unique(words, return_inverse=True)
        return np.array([word.partition(b"\0")[0] for word in raw])[inverse]  # stale bytes may follow the end


def _field(message: Any, column: str) -> tuple[int, str, float]:
    """Its offset in the message, its `struct` code and its scale."""
    *before, (code, scale, _) = (FORMAT_TO_STRUCT[letter] for letter in message.format[: message.colhash[column] + 1])
    return _HEADER_BYTES + struct.calcsize("<" + "".join(each[0] for each in before)), code, scale or 1.0
