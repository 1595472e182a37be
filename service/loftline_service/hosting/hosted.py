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
from loftline_service.hosting.backlog import Backlog
from loftline_service.hosting.batcher import Batcher
from loftline_service.hosting.effort import affordable_effort
from loftline_service.hosting.entries import Entry, Stream, outcome, settle
from loftline_service.hosting.journal import Journal
from loftline_service.hosting.learner import Learner
from loftline_service.hosting.pool import Pool
from loftline_service.hosting.recovery import Recovery
from loftline_service.hosting.sequences import Sequences
from loftline_service.problems import Refusal
from loftline_service.storage.database import Listed
from loftline_service.storage.records import Bookmark, Command, Record
from loftline_service.storage.store import Store


class Hosted:
    def __init__(
        self, listed: Listed, model: Model, bookmark: Bookmark, store: Store, journal: Journal, pool: Pool
    ) -> None:
        self.listed, self.spec = listed, model.spec
        self.samples = self.stored = bookmark.samples
        self.position = bookmark.position
        self.gone: Refusal | None = None
        self.sequences = Sequences(bookmark.streams)
        self._recovery = Recovery(listed, bookmark.position, store, journal)
        self.learner = Learner(model, bookmark, pool, self._recovery.rebuild)
        self._backlog, self._batcher = Backlog(self.learner), Batcher(self.learner, pool, self._enqueue)
        self._paces = Paces(self.spec, limits.MAX_STREAM_NAMES)
        self._journal, self._loop = journal, asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._watchers = 0

    def retire(self, refusal: Refusal) -> None:
        """The model is deleted or replaced, so nothing in its queue is to be learnt."""
        self.gone = self._recovery.abandoned = refusal
        self._batcher.close()
        for entry in self.learner.queue.copy():
            if entry.job is None:
                entry.void = True

    @property
    def fault(self) -> Refusal | None:
        return self.learner.fault or self._journal.fault

    def behind(self, stream: Stream | None = None) -> float:
        """The flight time that is accepted and not yet learnt: of this stream if it has sent any, or else of all.

        Ask before taking the version that it is to describe, since a worker may publish another in between.
        """
        rows = self.samples - self.learner.bookmark.samples
        if stream and stream.accepted:
            rows = min(stream.accepted - stream.learnt, rows)  # a sender may skip numbers
        return max(rows, 0) * self.learner.period

    def obstacle(self) -> Refusal | None:
        """Why streamed rows cannot be taken now, if they cannot."""
        return self.fault or (None if self._backlog.has_room() else self._backlog.refusal())

    def gather(self, stream: Stream, first: int, rows: int, x: bytes, y: bytes, t: bytes) -> None:
        """Queue checked rows from a connection, numbered from `first`. This is on the reply path."""
        self._batcher.gather(stream, first, rows, x, y, t)
        self.samples += rows
        self._backlog.queued_bytes += len(x) + len(y) + len(t)

    async def post(self, x: Floats, y: Floats, t: Floats | None, name: str, seq: int | None, wait: bool) -> int:
        """Store checked rows, and return how many were new."""
        if not await self.until(lambda: self._backlog.has_room() or self.fault is not None, limits.ROOM_SECONDS):
            raise self._backlog.refusal()
        self._require_open()
        stream = self.sequences.use(name) if seq else None
        if stream is not None and stream.owner is not None:
            raise Refusal(409, f"the stream {name!r} is being numbered by an open connection; use another name")
        self._paces.check(name, t)
        known = min(max(stream.accepted + 1 - seq, 0), len(x)) if stream and seq else 0
        # With no new rows, the entry still waits for the first copy of them to be stored and learnt.
        entry = Entry()
        if rows := len(x) - known:
            xs, ys, ts = (bytearray(b"" if part is None else part[known:].data) for part in (x, y, t))
            entry.record = Record(name=name, seq=seq + len(x) - 1 if seq else 0, rows=rows, x=xs, y=ys, t=ts)
            if stream is not None:
                entry.stream, entry.before, entry.last = stream, stream.accepted, entry.record.seq
                stream.accepted = entry.last
            self.samples += rows
            self._backlog.queued_bytes += entry.record.nbytes
        await self._submit(entry, wait)
        return rows

    async def command(self, kind: Command, checkpoint: str = "") -> None:
        self._require_open()
        record = Record(kind=kind, name=checkpoint, t=bytearray(struct.pack("<d", time.time())))
        self._backlog.queued_bytes += record.nbytes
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
        self._batcher.seal()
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
            self._backlog.stored_bytes += record.nbytes
            self._recovery.stored_position = record.position
        if entry.stream is not None:
            entry.stream.stored = entry.last
        self._release(entry, None)

    def on_refused(self, entry: Entry, refusal: Refusal) -> None:
        entry.void = True
        if (record := entry.record) is not None:
            self.samples -= record.rows
            self._backlog.stored_bytes += record.nbytes
        if entry.stream is not None:
            entry.stream.accepted = min(entry.stream.accepted, entry.before)
        self._release(entry, refusal)

    def status(self, backend: str, backend_failures: int) -> wire.Status:
        model, fault, behind = self.learner.model, self.fault, self.behind()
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
            behind=behind,
            health=model.health,
        )

    def _require_open(self) -> None:
        """After a failed commit a request is still tried, since the disk may have room again."""
        disk_fault = None if self._backlog.has_room() else self._journal.fault
        if refusal := self.gone or self.learner.fault or disk_fault:
            raise refusal.with_traceback(None)

    def _enqueue(self, entry: Entry) -> None:
        if entry.record is not None:
            self.position = entry.record.position = self.position + 1
            entry.record.effort = affordable_effort(self.learner.queue)
        self._journal.add(self, entry)
        self.learner.queue.append(entry)

    async def _submit(self, entry: Entry, wait: bool) -> None:
        self._batcher.seal()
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
