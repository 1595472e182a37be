"""Fields of fixed-layout messages, gathered straight from a file's bytes."""

from pathlib import Path
from typing import Any

import numpy as np

from loftline.arrays import Floats, Ints

PADDING_BYTES = 1024  # loggers pad the last block of a file


class PackedFile:
    """The file is mapped and not loaded, so memory goes only to the fields that are asked for."""

    def __init__(self, path: Path) -> None:
        self.bytes = np.asarray(np.memmap(path, np.uint8, "r"))

    def gather(self, places: Ints, dtype: np.dtype[Any], ends: Ints | None = None) -> np.ndarray:
        """The value that starts at each place. Bytes from each of `ends` on count as zeros."""
        table = np.empty((len(places), dtype.itemsize), np.uint8)
        for byte in range(dtype.itemsize):
            column = self.bytes[byte:].take(places, mode="clip")
            table[:, byte] = column if ends is None else column * (places + byte < ends)
        return table.view(dtype)[:, 0]

    def numbers(self, places: Ints, dtype: np.dtype[Any], ends: Ints | None = None) -> Floats:
        with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value too
            return self.gather(places, dtype, ends).astype(np.float64)

    def unread_notes(self, described: int) -> list[str]:
        unread = len(self.bytes) - described
        return [f"{unread:,} bytes hold no message, and were passed over"] * (unread > PADDING_BYTES)


def instance_label(value: Any) -> int | str:
    """What tells the instances of a message apart: a number, or a name such as that of a named value."""
    if isinstance(value, bytes):
        return value.partition(b"\0")[0].decode(errors="replace")
    return value if isinstance(value, str) else int(value)
