"""When a model is checkpointed."""

import logging
import time

from loftline.errors import LoftlineError
from loftline_service import heap
from loftline_service.hosting.hosted import Hosted
from loftline_service.logs import log
from loftline_service.storage.store import Store

EVERY_SECONDS = 60.0  # for a model that has changed at all
REST_FACTOR = 10  # a model spends at most a tenth of its time being saved
RETRY_SECONDS = 5.0  # after a failed checkpoint


class Checkpointer:
    def __init__(self, hosted: Hosted, store: Store, saved_position: int, every_rows: int) -> None:
        self.hosted = hosted
        self._store, self._every_rows = store, every_rows
        self._position = saved_position
        # What was replayed at the start is saved soon, so that repeated crashes cannot let the log grow.
        self._samples = hosted.samples - (every_rows if saved_position < hosted.position else 0)
        self.saved_at = self._earliest = time.monotonic()

    def is_due(self) -> bool:
        now = time.monotonic()
        if self._position == self.hosted.position or now < self._earliest or self.hosted.learner.fault:
            return False
        return self.hosted.samples - self._samples >= self._every_rows or now - self.saved_at >= EVERY_SECONDS

    async def checkpoint(self) -> None:
        self._earliest = float("inf")
        try:
            await self.hosted.exclusively(self._save)
        except LoftlineError as refusal:
            self._earliest = time.monotonic() + RETRY_SECONDS
            log("checkpoint failed", logging.ERROR, model=self.hosted.listed.name, cause=str(refusal))

    def _save(self) -> None:
        learner, start = self.hosted.learner, time.monotonic()
        if learner.bookmark.position != self._position and self.hosted.gone is None:
            self._store.checkpoint(self.hosted.listed, learner.model, learner.bookmark)
            heap.trim()
            log("checkpoint saved", logging.DEBUG, model=self.hosted.listed.name, samples=learner.bookmark.samples)
        self._position, self._samples = learner.bookmark.position, learner.bookmark.samples
        self.saved_at = time.monotonic()
        self._earliest = self.saved_at + REST_FACTOR * (self.saved_at - start)
