"""Group commit: one transaction stores what every model has accepted since the last."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from loftline_service import metrics
from loftline_service.hosting.entries import Entry
from loftline_service.logs import log
from loftline_service.priority import stand_back
from loftline_service.problems import Refusal, disk_refusal
from loftline_service.storage.database import Database, Listed

COMMIT_SECONDS = 0.25  # how long streamed rows may wait, while their sender keeps a copy and nobody asks
RETRY_SECONDS = 0.5  # after a failed commit


class Owner(Protocol):
    listed: Listed

    def on_stored(self, entry: Entry) -> None: ...
    def on_refused(self, entry: Entry, refusal: Refusal) -> None: ...


class Journal:
    """Lives on the event loop, and writes on a thread of its own."""

    def __init__(self, database: Database) -> None:
        self.fault: Refusal | None = None
        self._database = database
        self._pending: list[tuple[Owner, Entry]] = []
        self._due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._thread = ThreadPoolExecutor(1, "journal", stand_back)
        self._task = asyncio.create_task(self._run())

    def add(self, owner: Owner, entry: Entry) -> None:
        self._pending.append((owner, entry))
        if entry.held:
            self._due.set()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(COMMIT_SECONDS, self._due.set)

    def hurry(self) -> None:
        if self._pending and self.fault is None:
            self._due.set()

    def close(self) -> None:
        self._task.cancel()
        self._thread.shutdown()

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await self._due.wait()
            self._due.clear()
            if self._timer is not None:
                self._timer.cancel()
            batch, self._pending, self._timer = self._pending, [], None
            try:
                await loop.run_in_executor(self._thread, self._write, batch)
            except Exception as error:
                self._fail(batch, error if isinstance(error, Refusal) else disk_refusal(error))
                self._timer = loop.call_later(RETRY_SECONDS, self._due.set)
            else:
                self.fault = None
                for owner, entry in batch:
                    owner.on_stored(entry)

    def _write(self, batch: list[tuple[Owner, Entry]]) -> None:
        if records := [(owner.listed.key, entry.record) for owner, entry in batch if entry.record]:
            start = time.perf_counter()
            self._database.append(records)
            metrics.COMMIT_TIME.observe(time.perf_counter() - start)

    def _fail(self, batch: list[tuple[Owner, Entry]], refusal: Refusal) -> None:
        """Refuse every held entry, even those that came meanwhile. Streamed rows may be learnt already: keep them."""
        if self.fault is None:
            log("commit failed", logging.ERROR, cause=str(refusal))
        waiting = batch + self._pending
        self.fault, self._pending = refusal, [(owner, entry) for owner, entry in waiting if not entry.held]
        for owner, entry in waiting:
            if entry.held:
                owner.on_refused(entry, refusal)
