"""The threads that give models their turns."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from loftline_service.priority import stand_back

# Workers that run together fight replies for cores and for the GIL. So all but the first stand by, until it has spent
# this long on one turn, or this long without a rest.
SLOW_TURN_SECONDS, OVERLOAD_SECONDS = 0.02, 0.2
# With no core to spare, a second worker learns no more and doubles the slowest replies. It only relieves a stall.
STALL_SECONDS = 0.1


class Pool:
    def __init__(self, workers: int, cores: int) -> None:
        spare = cores > 2  # beyond the event loop's and the first worker's
        self._slow_turn, self._overload = (SLOW_TURN_SECONDS, OVERLOAD_SECONDS) if spare else (STALL_SECONDS, math.inf)
        self.gathering = 0  # models that have a batch open
        self._turns: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.submit = self._turns.put
        self._help_from, self._closed = math.inf, False
        self._stirred, self._watch = threading.Event(), threading.Lock()
        jobs = self._lead, *[self._stand_by] * (workers - 1)
        self._threads = [threading.Thread(target=job, name="learner", daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Call once every turn is done."""
        self._closed = True
        self._stirred.set()
        for _ in self._threads:  # any of them may be waiting for a turn
            self.submit(lambda: None)
        for thread in self._threads:
            thread.join()

    def _lead(self) -> None:
        stand_back()
        rested = math.inf
        while not self._closed:
            try:
                turn = self._turns.get_nowait()
            except Empty:
                rested = self._help_from = math.inf
                turn = self._turns.get()
            now = time.monotonic()
            rested = min(rested, now)
            self._help_from = min(now + self._slow_turn, rested + self._overload)
            if not self._stirred.is_set():
                self._stirred.set()
            turn()

    def _stand_by(self) -> None:
        stand_back()
        while not self._closed:
            with self._watch:  # one of them watches, and the others sleep
                self._await_need()
            with suppress(Empty):
                while not self._closed and time.monotonic() >= self._help_from:
                    self._turns.get(timeout=SLOW_TURN_SECONDS)()

    def _await_need(self) -> None:
        while not self._closed and time.monotonic() < self._help_from:
            self._stirred.clear()
            if self._help_from == math.inf and not self._closed:
                self._stirred.wait()
            time.sleep(self._slow_turn / 2)
