"""A link's copy of the samples that the service has not yet stored."""

from collections import deque

from msgspec import Struct

from loftline import wire


class Chunk(Struct, frozen=True, gc=False):
    first: int  # sequence numbers
    last: int
    x: bytes
    y: bytes
    t: bytes | None


class Outbox:
    def __init__(self, numbered: int) -> None:
        self.numbered = numbered  # the highest number given out
        self.rows = 0
        self.sent: deque[Chunk] = deque()
        self.unsent: deque[Chunk] = deque()

    def number(self, rows: int, x: bytes, y: bytes, t: bytes | None) -> Chunk:
        """The caller puts the chunk in `sent` or `unsent`."""
        self.numbered += rows
        self.rows += rows
        return Chunk(self.numbered - rows + 1, self.numbered, x, y, t)

    def next_frame(self) -> Chunk:
        """As many of the oldest unsent rows as one frame can hold, which now count as sent."""
        taken = [self.unsent.popleft()]
        while self.unsent and _joins(taken[0], taken[-1], self.unsent[0]):
            taken.append(self.unsent.popleft())
        self.sent += taken
        t = None if taken[0].t is None else b"".join(chunk.t or b"" for chunk in taken)
        x, y = b"".join(chunk.x for chunk in taken), b"".join(chunk.y for chunk in taken)
        return Chunk(taken[0].first, taken[-1].last, x, y, t)

    def forget(self, stored: int) -> None:
        while self.sent and self.sent[0].last <= stored:
            chunk = self.sent.popleft()
            self.rows -= chunk.last - chunk.first + 1

    def rewind(self, accepted: int) -> None:
        """The service has the rows up to this number, and no others."""
        while self.sent and self.sent[-1].last > accepted:
            self.unsent.appendleft(self.sent.pop())

    def drop(self, bad: Chunk) -> None:
        """The service will never take these rows."""
        self.sent, self.unsent = (
            deque(chunk for chunk in chunks if not bad.first <= chunk.first <= bad.last)
            for chunks in (self.sent, self.unsent)
        )
        self.rows -= bad.last - bad.first + 1

    def newest(self, stored: int) -> int:
        """The number that the service's marks will reach."""
        return (self.unsent or self.sent)[-1].last if self.rows else stored


def _joins(first: Chunk, previous: Chunk, chunk: Chunk) -> bool:
    follows = chunk.first == previous.last + 1 and (chunk.t is None) == (first.t is None)
    return follows and chunk.last - first.first < wire.MAX_FRAME_ROWS
