"""Read-only snapshots of a changing array, at a cost that follows the changes and not the array's size."""

import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loftline.arrays import Floats, Ints

# The newest snapshot, one that a reader is still using, and one to write. Readers who keep more pay for full copies.
MAX_BUFFERS = 3
# Copying one scattered element costs about as much as this many in a row.
SCATTER_COST = 16
# Copying this many elements in a row costs about as much as replaying one entry of the log, however short.
ENTRY_COST = 2048
# A buffer that has missed more snapshots than this is copied whole.
MAX_LOG_ENTRIES = 256


@dataclass(slots=True)
class _Buffer:
    array: Floats
    readable: memoryview
    snapshot: Callable[[], Floats | None] = lambda: None  # a weak reference
    taken: int = 0  # the number of the snapshot that it holds


class Snapshots:
    """Recycles a buffer once nothing refers to its snapshot, or to any view of it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._taken = 0
        self._buffers: list[_Buffer] = []  # oldest first
        self._log: deque[Ints] = deque()  # what changed before each of the latest snapshots
        self._log_cost = 0

    def __reduce__(self) -> tuple[type, tuple[int]]:
        """A copy shares no buffer with the original."""
        return Snapshots, (self._size,)

    def take(self, source: Floats, changed: Ints | None) -> Floats:
        """`changed` indexes all that differs from the previous call's `source`. None means anything might."""
        self._record(changed)
        buffer = self._free_buffer()
        missed = self._taken - buffer.taken
        if buffer.taken and missed <= len(self._log):
            for back in range(1, missed + 1):
                indices = self._log[-back]
                buffer.array[indices] = source[indices]
        else:
            buffer.array[:] = source
        # Views of an array made from a memoryview keep that array alive, and none can be made writable.
        snapshot = np.frombuffer(buffer.readable)
        buffer.snapshot, buffer.taken = weakref.ref(snapshot), self._taken
        return snapshot

    def _record(self, changed: Ints | None) -> None:
        """Keep as much of the log as is cheaper to replay than a full copy."""
        self._taken += 1
        if changed is None or _cost(changed) > self._size:
            self._log.clear()
            self._log_cost = 0
            return
        self._log.append(changed.copy())
        self._log_cost += _cost(changed)
        while self._log_cost > self._size or len(self._log) > MAX_LOG_ENTRIES:
            self._log_cost -= _cost(self._log.popleft())

    def _free_buffer(self) -> _Buffer:
        buffers = self._buffers
        for index in range(len(buffers) - 1, -1, -1):
            if buffers[index].snapshot() is None:
                buffers.append(buffers.pop(index))
                return buffers[-1]
        if len(buffers) == MAX_BUFFERS:
            del buffers[0]  # it now belongs to the reader who has kept it longest
        array = np.empty(self._size)
        buffers.append(_Buffer(array, array.data.toreadonly()))
        return buffers[-1]


def _cost(changed: Ints) -> int:
    return ENTRY_COST + SCATTER_COST * len(changed)
