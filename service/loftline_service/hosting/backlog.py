"""Back-pressure: the bytes of a model's records that are not yet both stored and learnt."""

from loftline_service import limits
from loftline_service.hosting.learner import Learner
from loftline_service.problems import Refusal


class Backlog:
    def __init__(self, learner: Learner) -> None:
        self.queued_bytes = self.stored_bytes = 0  # totals so far; a refused record counts as stored
        self._learner = learner

    def has_room(self) -> bool:
        return self.queued_bytes - min(self.stored_bytes, self._learner.done_bytes) < limits.MAX_BACKLOG_BYTES

    def refusal(self) -> Refusal:
        return Refusal(429, f"the model {self._learner.bookmark.name!r} is behind; send more slowly")
