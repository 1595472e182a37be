"""The streams whose sequence numbers a model remembers."""

from loftline_service import limits
from loftline_service.hosting.entries import Stream


class Sequences:
    """In order of last use. Past the limit, the oldest that has no connection is forgotten."""

    def __init__(self, last: dict[str, int]) -> None:
        self._streams = {name: Stream(name, seq, seq, seq) for name, seq in last.items()}

    def use(self, name: str) -> Stream:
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
