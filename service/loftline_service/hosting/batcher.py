"""Gathering the rows that connections stream into batches."""

import asyncio
import time
from collections.abc import Callable

from loftline_service.hosting.entries import Entry, Stream
from loftline_service.hosting.learner import Learner
from loftline_service.hosting.pool import Pool
from loftline_service.storage.records import Record

# Streamed rows gather, so that a worker seldom wants the GIL. A batch normally ends with the first row that comes after
# BATCH_SECONDS, which starts the worker just behind a reply, as far as can be from the sender's next request.
# With many models it ends later, since each batch costs replies about as much as a few rows do.
BATCH_SECONDS, BATCH_SECONDS_A_MODEL, CROWDED_BATCH_SECONDS = 0.015, 0.0005, 0.025
OVERDUE_SECONDS = 0.01  # after which it ends without that row
BUSY_BATCH_SECONDS = 0.1  # the longest that a batch grows while the learner is busy


class Batcher:
    """Lives on the event loop. Each stream has one open entry, and `enqueue` is given them all when the batch ends."""

    def __init__(self, learner: Learner, pool: Pool, enqueue: Callable[[Entry], None]) -> None:
        self._learner, self._pool, self._enqueue = learner, pool, enqueue
        self._loop = asyncio.get_running_loop()
        self._open: list[Entry] = []
        self._timer: asyncio.TimerHandle | None = None
        self._batch_end = 0.0

    def gather(self, stream: Stream, first: int, rows: int, x: bytes, y: bytes, t: bytes) -> None:
        entry = stream.open
        if entry is None or entry.record is None or bool(t) != bool(entry.record.t):
            entry = stream.open = Entry(Record(name=stream.name), stream=stream)
            self._open.append(entry)
            if self._timer is None:
                wait = min(BATCH_SECONDS + BATCH_SECONDS_A_MODEL * self._pool.gathering, CROWDED_BATCH_SECONDS)
                self._timer = self._loop.call_later(wait + OVERDUE_SECONDS, self._seal_when_idle)
                self._batch_end = entry.arrived + wait
                self._pool.gathering += 1
        elif time.monotonic() > self._batch_end and not self._learner.queue:
            self._loop.call_soon(self.seal)
        record = entry.record
        assert record is not None
        record.x += x
        record.y += y
        record.t += t
        record.rows += rows
        entry.last = stream.accepted = first + rows - 1

    def seal(self) -> None:
        """Pass on the rows gathered so far."""
        if self._timer is not None:
            self._timer.cancel()
            self._pool.gathering -= 1
        entries, self._open, self._timer = self._open, [], None
        for entry in entries:
            assert entry.stream is not None and entry.record is not None
            entry.stream.open = None
            entry.record.seq = entry.last if entry.stream.numbered else 0
            self._enqueue(entry)
        self._learner.kick()

    def close(self) -> None:
        """Let go of the owner. In a cycle, a deleted model would keep its memory until the next full collection."""
        self.seal()
        self._enqueue = lambda _: None

    def _seal_when_idle(self) -> None:
        """While the learner is busy the batch goes on growing, since each call costs it something."""
        if self._learner.queue and time.monotonic() - self._open[0].arrived < BUSY_BATCH_SECONDS:
            self._timer = self._loop.call_later(BATCH_SECONDS, self._seal_when_idle)
        else:
            self.seal()
