"""A whole flight's points in bounded memory: the newest in full, and the older ones evenly thinned."""

import numpy as np

from loftline.arrays import Floats


class Points:
    """Each point keeps the number that it came with, so a reader's cursor outlasts any thinning."""

    def __init__(self, capacity: int, width: int) -> None:
        self._rows, self._numbers = np.empty((capacity, width)), np.empty(capacity, np.int64)
        self.clear()

    def clear(self) -> None:
        self._size, self._count, self._stride = 0, 0, 1

    def extend(self, points: Floats) -> None:
        for point in points:
            if self._size == len(self._rows):
                self._thin()
            self._rows[self._size], self._numbers[self._size] = point, self._count
            self._size, self._count = self._size + 1, self._count + 1

    def read(self, after: int, most: int) -> tuple[int, Floats]:
        """The next cursor, and up to `most` points from this one."""
        start = int(np.searchsorted(self._numbers[: self._size], after))
        end = min(start + most, self._size)
        return int(self._numbers[end]) if end < self._size else self._count, self._rows[start:end].copy()

    def _thin(self) -> None:
        """The newest half stays whole, and all that came before it shrinks to a quarter of the room."""
        numbers, old = self._numbers, len(self._numbers) // 2
        while np.count_nonzero(numbers[:old] % self._stride == 0) > old // 2:
            self._stride *= 2
        kept = np.r_[np.flatnonzero(numbers[:old] % self._stride == 0), old : self._size]
        self._size = len(kept)
        self._rows[: self._size], numbers[: self._size] = self._rows[kept], numbers[kept]
