"""Fields of fixed-layout messages, gathered straight from a file's bytes."""

import mmap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from loftline.arrays import Floats, Ints

BLOCK_BYTES = 1 << 22
PADDING_BYTES = 1024  # loggers pad the last block of a file


class PackedFile:
    """The file is mapped and not loaded, so memory goes only to the fields that are asked for."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.bytes = np.frombuffer(self._map, np.uint8)

    def blocks(self, places: Ints) -> Iterator[slice]:
        """Runs of these rising places. The pages that one touched are given back before the next."""
        edges = np.searchsorted(places, range(0, len(self.bytes), BLOCK_BYTES)).tolist()
        for start, end in pairwise(sorted({0, *edges, len(places)})):
            yield slice(start, end)
            if hasattr(mmap, "MADV_DONTNEED") and len(edges) > 1:
                self._map.madvise(mmap.MADV_DONTNEED)

    def gather(self, places: Ints, dtype: np.dtype[Any], ends: Ints | None = None) -> np.ndarray:
        """The value that starts at each place. Bytes from each of `ends` on count as zeros."""
        table = np.empty((len(places), dtype.itemsize), np.uint8)
        for rows in self.blocks(places):
            at = places[rows, None] + np.arange(dtype.itemsize)
            table[rows] = self.bytes.take(at, mode="clip") * (ends is None or at < ends[rows, None])
        return table.view(dtype)[:, 0]

    def numbers(self, places: Ints, dtype: np.dtype[Any], ends: Ints | None = None) -> Floats:
        with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value too
            return self.gather(places, dtype, ends).astype(np.float64)

    def unread_notes(self, described: int) -> list[str]:
        unread = len(self.bytes) - described
        return [f"{unread:,} bytes hold no message, and were passed over"] if unread > PADDING_BYTES else []


def instance_label(value: Any) -> int | str:
    """What tells the instances of a message apart: a number, or a name such as that of a named value."""
    if isinstance(value, bytes):
        return value.partition(b"\0")[0].decode(errors="replace")
    return value if isinstance(value, str) else int(value)
