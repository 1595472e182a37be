"""The workers' side of a model: apply its queue, in order, one worker at a time."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from loftline.errors import InputError
from loftline.model import Model
from loftline_service import metrics
from loftline_service.hosting.drop_log import DropLog
from loftline_service.hosting.entries import Entry, settle
from loftline_service.hosting.pool import Pool
from loftline_service.live.trace import Trace
from loftline_service.logs import log
from loftline_service.problems import Refusal
from loftline_service.storage.records import Bookmark, Record

TURN_SECONDS = 0.005  # after which a model starts nothing more, and queues behind the others


class Learner:
    """The event loop appends to `queue` and calls `kick`. Only the worker whose turn it is changes anything else."""

    def __init__(
        self, model: Model, bookmark: Bookmark, pool: Pool, rebuild: Callable[[int], tuple[Model, Bookmark]]
    ) -> None:
        self.model, self.bookmark = model, bookmark
        self.queue: deque[Entry] = deque()
        self.trace = Trace(model.spec)
        self.nbytes = model.nbytes  # kept, because working it out would hold up the event loop
        self.done_bytes = 0
        self.effort = 1.0
        self.period = model.period()  # s between the rows that were learnt last
        self.fault: Refusal | None = None
        self.on_progress: Callable[[], None] | None = None  # called on the loop after the next turn
        self._pool, self._rebuild = pool, rebuild
        self._loop = asyncio.get_running_loop()
        self._drop_log = DropLog(bookmark.name, model)
        self._lock = threading.Lock()
        self._scheduled = False

    def kick(self) -> None:
        with self._lock:
            if not self._scheduled and self._ready():
                self._scheduled = True
                self._pool.submit(self._turn)

    def _ready(self) -> bool:
        return bool(self.queue) and not self.queue[0].held

    def _turn(self) -> None:
        end = time.monotonic() + TURN_SECONDS
        while self._ready() and time.monotonic() < end:
            entry = self.queue[0]
            try:
                if self._advance(entry):
                    self._finish(entry, None)
            except Exception as error:
                self._finish(entry, self._handle(entry, error))
        if (notify := self.on_progress) is not None:
            self._loop.call_soon_threadsafe(notify)
        with self._lock:
            self._scheduled = False
        self.kick()

    def _advance(self, entry: Entry) -> bool:
        """Do some of an entry, and say whether that was all of it."""
        if entry.void:
            return True
        if self.fault is not None:
            raise self.fault.with_traceback(None)
        if entry.job is not None:
            entry.job()
        elif entry.record is not None and entry.record.rows:
            return self._learn(entry, entry.record)
        elif entry.record is not None:
            self.bookmark.carry_out(entry.record, self.model, self.trace.time)
            self.nbytes = self.model.nbytes
        return True

    def _learn(self, entry: Entry, record: Record) -> bool:
        start, self.effort = time.monotonic(), record.effort
        self.trace.add(self.model, *record.arrays(entry.done_rows), record.name, entry.arrived)
        entry.done_rows = record.teach(self.model, entry.done_rows)
        self.period = self.model.period(record.name)
        self._drop_log.update(self.model)
        metrics.PASS_TIME.observe(time.monotonic() - start)
        return entry.done_rows == record.rows

    def _finish(self, entry: Entry, error: Exception | None) -> None:
        if (record := entry.record) is not None:
            self.done_bytes += record.nbytes
            if not entry.void and self.fault is None:
                self.bookmark.advance(record)
                if entry.stream is not None:
                    entry.stream.learnt = entry.last
                if record.rows:
                    metrics.MODEL_AGE.observe(time.monotonic() - entry.arrived)
        self.queue.popleft()
        if entry.applied is not None:
            self._loop.call_soon_threadsafe(settle, entry.applied, error)

    def _handle(self, entry: Entry, error: Exception) -> Exception | None:
        """After an unforeseen failure the model may be half changed, so another is built from the disk."""
        record, name = entry.record, self.bookmark.name
        if isinstance(error, Refusal) or (isinstance(error, InputError) and not (record and record.rows)):
            return error
        metrics.WORKER_FAILURES.inc()
        log("worker failed", logging.ERROR, error, model=name)
        if record is None:
            return Refusal(503, f"the model {name!r} could not be saved: {error!r}")
        try:
            self.model, self.bookmark = self._rebuild(record.position)
        except Exception as again:
            log("model stopped", logging.ERROR, again, model=name)
            self.fault = Refusal(503, f"the model {name!r} has stopped learning ({again!r}); its samples are kept")
            return self.fault
        self.bookmark.samples -= record.rows  # `_finish` counts them
        log("worker replaced", logging.WARNING, model=name)
        return None
