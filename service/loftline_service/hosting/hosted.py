"""The event loop's side of a model: number what arrives, and hand it to the journal and the learner."""

import asyncio
import struct
import time
from collections.abc import Callable
from contextlib import suppress

from loftline import wire
from loftline.arrays import Floats
from loftline.conditioning import Paces
from loftline.model import Model
from loftline_service import limits
from loftline_service.hosting.entries import Entry, Stream, outcome, settle
from loftline_service.hosting.journal import Journal
from loftline_service.hosting.learner import Learner
from loftline_service.hosting.pool import Pool
from loftline_service.problems import Refusal
from loftline_service.storage.database import Listed
from loftline_service.storage.records import Bookmark, Command, Record
from loftline_service.storage.store import Store

# Streamed rows gather, so that a worker seldom wants the GIL. A batch normally ends with the first row that comes after
# BATCH_SECONDS, which starts the worker just behind a reply, as far as can be from the sender's next request.
# With many models it ends later, since each batch costs replies about as much as a few rows do.
BATCH_SECONDS, BATCH_SECONDS_A_MODEL, CROWDED_BATCH_SECONDS = 0.015, 0.0005, 0.025
OVERDUE_SECONDS = 0.01  # after which it ends without that row
BUSY_BATCH_SECONDS = 0.1  # the longest that a batch grows while the learner is busy
STORED_POLL_SECONDS = 0.05  # between a rebuilding worker's looks at how far the journal has got


class Hosted:
    def __init__(
        self, listed: Listed, model: Model, bookmark: Bookmark, store: Store, journal: Journal, pool: Pool
    ) -> None:
        self.listed, self.spec = listed, model.spec
        self.learner = Learner(model, bookmark, pool, self._rebuild)
        self.samples = self.stored = bookmark.samples
        self.position = self._stored_position = bookmark.position
        self.gone: Refusal | None = None
        self._streams = {name: Stream(name, seq, seq, seq) for name, seq in bookmark.streams.items()}
        self._paces = Paces(self.spec, limits.MAX_STREAM_NAMES)
        self._store, self._journal, self._pool = store, journal, pool
        self._loop = asyncio.get_running_loop()
        self._open: list[Entry] = []
        self._timer: asyncio.TimerHandle | None = None
        self._batch_end = 0.0
        self._queued_bytes = self._stored_bytes = 0
        self._changed = asyncio.Event()
        self._watchers = 0

    def stream(self, name: str) -> Stream:
        known = self._streams.pop(name, None)
        stream = self._streams[name] = known or Stream(name)
        if len(self._streams) > limits.MAX_STREAM_NAMES:
            idle = (old for old in self._streams.values() if old.owner is None and old is not stream)
            if (oldest := next(idle, None)) is not None:
                del self._streams[oldest.name]
        return stream

    def release(self, stream: Stream) -> None:
        stream.owner = None
        if not stream.accepted:
            self._streams.pop(stream.name, None)

    @property
    def fault(self) -> Refusal | None:
        return self.learner.fault or self._journal.fault

    def behind(self, stream: Stream | None = None) -> float:
        """The flight time that is accepted and not yet learnt: of this stream if it has sent any, or else of all."""
        learner = self.learner
        rows = (
            stream.accepted - stream.learnt if stream and stream.accepted else self.samples - learner.bookmark.samples
        )
        return max(rows, 0) * learner.model.version.trust.period

    def obstacle(self) -> Refusal | None:
        """Why streamed rows cannot be taken now, if they cannot."""
        return self.fault or (None if self._has_room() else self._behind())

    def gather(self, stream: Stream, first: int, rows: int, x: bytes, y: bytes, t: bytes) -> None:
        """Queue checked rows from a connection, numbered from `first`. This is on the reply path."""
        entry = stream.open
        if entry is None or entry.record is None or bool(t) != bool(entry.record.t):
            entry = stream.open = Entry(Record(name=stream.name), stream=stream)
            self._open.append(entry)
            if self._timer is None:
                wait = min(BATCH_SECONDS + BATCH_SECONDS_A_MODEL * self._pool.gathering, CROWDED_BATCH_SECONDS)
                self._timer = self._loop.call_later(wait + OVERDUE_SECONDS, self._seal_when_idle)
                self._batch_end = entry.arrived + wait
                self._pool.gathering += 1
        elif time.monotonic() > self._batch_end and not self.learner.queue:
            self._loop.call_soon(self.seal)
        record = entry.record
        assert record is not None
        record.x += x
        record.y += y
        record.t += t
        record.rows += rows
        entry.last = stream.accepted = first + rows - 1
        self.samples += rows
        self._queued_bytes += len(x) + len(y) + len(t)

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
        self.learner.kick()

    async def post(self, x: Floats, y: Floats, t: Floats | None, name: str, seq: int | None, wait: bool) -> int:
        """Store checked rows, and return how many were new."""
        if not await self.until(lambda: self._has_room() or self.fault is not None, limits.ROOM_SECONDS):
            raise self._behind()
        self._require_open()
        stream = self.stream(name) if seq else None
        if stream is not None and stream.owner is not None:
            raise Refusal(409, f"the stream {name!r} is being numbered by an open connection; use another name")
        self._paces.check(name, t)
        start = min(max(stream.accepted + 1 - seq, 0), len(x)) if stream and seq else 0
        # With no new rows, the entry still waits for the first copy of them to be stored and learnt.
        entry = Entry()
        if rows := len(x) - start:
            data = (bytearray(b"" if part is None else part[start:].data) for part in (x, y, t))
            entry.record = Record(0, "samples", name, seq + len(x) - 1 if seq else 0, rows, *data)
            if stream is not None:
                entry.stream, entry.before, entry.last = stream, stream.accepted, entry.record.seq
                stream.accepted = entry.last
            self.samples += rows
            self._queued_bytes += entry.record.nbytes
        await self._submit(entry, wait)
        return rows

    async def command(self, kind: Command, checkpoint: str = "") -> None:
        self._require_open()
        record = Record(kind=kind, name=checkpoint, t=bytearray(struct.pack("<d", time.time())))
        self._queued_bytes += record.nbytes
        await self._submit(Entry(record), wait=True)

    async def exclusively(self, job: Callable[[], None]) -> None:
        """Run a job on a worker, once all that came before it is stored and learnt."""
        await self._submit(Entry(job=job), wait=True)

    async def until(self, condition: Callable[[], bool], seconds: float, disk: bool = False) -> bool:
        """Hurry the learner, and perhaps the disk, until a condition holds or the time is up."""
        if condition():
            return True
        self._watchers += 1
        self.learner.on_progress = self.notify
        self.seal()
        if disk:
            self._journal.hurry()
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(seconds):
                    while not condition():
                        self._changed.clear()
                        await self._changed.wait()
            finally:
                self._watchers -= 1
                self.learner.on_progress = self.notify if self._watchers else None
        return condition()

    def notify(self) -> None:
        self._changed.set()

    def on_stored(self, entry: Entry) -> None:
        if (record := entry.record) is not None:
            self.stored += record.rows
            self._stored_bytes += record.nbytes
            self._stored_position = record.position
        if entry.stream is not None:
            entry.stream.stored = entry.last
        self._release(entry, None)

    def on_refused(self, entry: Entry, refusal: Refusal) -> None:
        entry.void = True
        if (record := entry.record) is not None:
            self.samples -= record.rows
            self._stored_bytes += record.nbytes
        if entry.stream is not None:
            entry.stream.accepted = min(entry.stream.accepted, entry.before)
        self._release(entry, refusal)

    def status(self, backend: str, backend_failures: int) -> wire.Status:
        model, fault = self.learner.model, self.fault
        return wire.Status(
            name=self.listed.name,
            identity=self.listed.identity,
            inputs=self.spec.input_names,
            outputs=self.spec.output_names,
            samples=self.samples,
            stored=self.stored,
            learnt=self.learner.bookmark.samples,
            version=model.version.number,
            frozen=model.frozen,
            checkpoints=tuple(model.checkpoints),
            events=events[-1].number if (events := model.events) else 0,
            skipped=self.learner.bookmark.skipped,
            effort=self.learner.effort,
            backend=backend,
            backend_failures=backend_failures,
            memory_bytes=self.learner.nbytes,
            fault=str(fault) if fault else None,
            dropped=model.dropped,
            forgotten_streams=model.forgotten_streams,
            behind=self.behind(),
            health=model.health,
        )

    def _seal_when_idle(self) -> None:
        """While the learner is busy the batch goes on growing, since each call costs it something."""
        if self.learner.queue and time.monotonic() - self._open[0].arrived < BUSY_BATCH_SECONDS:
            self._timer = self._loop.call_later(BATCH_SECONDS, self._seal_when_idle)
        else:
            self.seal()

    def _has_room(self) -> bool:
        return self._queued_bytes - min(self._stored_bytes, self.learner.done_bytes) < limits.MAX_BACKLOG_BYTES

    def _behind(self) -> Refusal:
        return Refusal(429, f"the model {self.listed.name!r} is behind; send more slowly")

    def _require_open(self) -> None:
        """After a failed commit a request is still tried, since the disk may have room again."""
        if refusal := self.gone or self.learner.fault or (None if self._has_room() else self._journal.fault):
            raise refusal.with_traceback(None)

    def _enqueue(self, entry: Entry) -> None:
        if entry.record is not None:
            self.position = entry.record.position = self.position + 1
        self._journal.add(self, entry)
        self.learner.queue.append(entry)

    async def _submit(self, entry: Entry, wait: bool) -> None:
        self.seal()
        entry.held, entry.stored = True, self._loop.create_future()
        entry.applied = self._loop.create_future() if wait else None
        self._enqueue(entry)
        await outcome(entry.stored)
        await outcome(entry.applied)

    def _release(self, entry: Entry, refusal: Refusal | None) -> None:
        self._changed.set()
        if entry.held:
            entry.held, entry.arrived = False, time.monotonic()
            settle(entry.stored, refusal)
            self.learner.kick()

    def _rebuild(self, position: int) -> tuple[Model, Bookmark]:
        """On a worker: the model as the log leaves it at this position."""
        while self._stored_position < position:
            if refusal := self.gone or self._journal.fault:
                raise refusal
            time.sleep(STORED_POLL_SECONDS)
        return self._store.restore(self.listed, position)[:2]
