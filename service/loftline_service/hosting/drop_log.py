"""Tells the log of the rows that a model's conditioning leaves out."""

import asyncio
import logging

from loftline.model import Model
from loftline_service.logs import log

QUIET_SECONDS = 10.0  # between one model's lines
FEW_ROWS = 10  # in that time, which the odd spike of a healthy flight stays within


class DropLog:
    """A worker calls `update`. The loop looks at the counts at once, and then at intervals while they grow."""

    def __init__(self, name: str, model: Model) -> None:
        self._name, self._loop = name, asyncio.get_running_loop()
        self._counts = self._logged = model.dropped, model.forgotten_streams
        self._timer: asyncio.TimerHandle | None = None

    def update(self, model: Model) -> None:
        if (counts := (model.dropped, model.forgotten_streams)) != self._counts:
            self._counts = counts
            if self._timer is None:
                self._loop.call_soon_threadsafe(self._write)

    def _write(self) -> None:
        if self._timer is not None or (counts := self._counts) == self._logged:
            return
        (dropped, forgotten), (earlier, forgotten_earlier) = counts, self._logged
        self._logged = counts
        # Every stream loses its first rows, which is no trouble.
        lost = sum(rows - earlier.get(cause, 0) for cause, rows in dropped.items() if cause != "start")
        if lost > FEW_ROWS or forgotten != forgotten_earlier:
            log("rows dropped", logging.WARNING, model=self._name, dropped=dropped, forgotten_streams=forgotten)
        if lost or forgotten != forgotten_earlier:
            self._timer = self._loop.call_later(QUIET_SECONDS, self._wake)

    def _wake(self) -> None:
        self._timer = None
        self._write()
