"""Building a model again from the disk, after a worker has failed on it."""

import time

from loftline.model import Model
from loftline_service.hosting.journal import Journal
from loftline_service.problems import Refusal
from loftline_service.storage.database import Listed
from loftline_service.storage.records import Bookmark
from loftline_service.storage.store import Store

POLL_SECONDS = 0.05  # between a worker's looks at how far the journal has got


class Recovery:
    """The event loop sets `stored_position` and `abandoned`, and a worker calls `rebuild`."""

    def __init__(self, listed: Listed, stored_position: int, store: Store, journal: Journal) -> None:
        self.stored_position = stored_position
        self.abandoned: Refusal | None = None
        self._listed, self._store, self._journal = listed, store, journal

    def rebuild(self, position: int) -> tuple[Model, Bookmark]:
        """The model as the log leaves it at this position."""
        while self.stored_position < position:
            if refusal := self.abandoned or self._journal.fault:
                raise refusal
            time.sleep(POLL_SECONDS)
        return self._store.restore(self._listed, position)[:2]
