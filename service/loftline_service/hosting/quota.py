"""A server's limits on the number of its models and on their memory."""

from collections.abc import Mapping

from loftline_service import limits
from loftline_service.problems import Refusal
from loftline_service.settings import Settings


class Quota:
    """Sizes are in bytes, by name. Room is reserved while a model is being built, so that two cannot both take it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reserved: dict[str, int] = {}

    def reserve(self, name: str, size: int, hosted: Mapping[str, int]) -> None:
        """Room for a model of this size, in place of any of its name."""
        settings, others = self._settings, {**hosted, **self._reserved}
        others.pop(name, None)
        needed, free = _with_queue(size), settings.max_total_bytes - sum(map(_with_queue, others.values()))
        if size > settings.max_model_bytes:
            raise Refusal(413, f"the model needs {size:,} bytes; the limit for one is {settings.max_model_bytes:,}")
        if len(others) >= settings.max_models:
            raise Refusal(409, f"the server holds {len(others)} models, which is its limit; delete one")
        if needed > free:
            raise Refusal(409, f"the model and its queue need {needed:,} bytes; the server has {free:,} left")
        self._reserved[name] = size

    def release(self, name: str) -> None:
        self._reserved.pop(name, None)


def _with_queue(size: int) -> int:
    return size + limits.MAX_BACKLOG_BYTES
