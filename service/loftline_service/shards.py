"""Which shard a name belongs to: the same answer as nginx's `hash $name consistent`, with equal weights."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from zlib import crc32

from loftline_service.problems import Refusal
from loftline_service.settings import Settings, StartError

POINTS = 160  # that nginx gives each server on the ring


class Ring:
    def __init__(self, servers: Sequence[str]) -> None:
        self._points = sorted((point, server) for server in servers for point in _points(server))

    def owner(self, name: str) -> str:
        return self._points[bisect_left(self._points, (crc32(name.encode()), "")) % len(self._points)][1]


def _points(server: str) -> Iterator[int]:
    host, _, port = server.rpartition(":")
    if not (host and port.isdigit()):
        host, port = server, ""
    point, seed = 0, crc32(f"{host}\0{port}".encode())
    for _ in range(POINTS):
        point = crc32(point.to_bytes(4, "little"), seed)
        yield point


class Placement:
    """Keeps a model from being made afresh here while its data lies on another shard."""

    def __init__(self, settings: Settings) -> None:
        self._shard = settings.shard
        self._ring = Ring(settings.shards) if settings.shards else None
        self._previous = Ring(settings.previous_shards) if settings.previous_shards else None

    def require_owned(self, name: str) -> None:
        if self._ring and (owner := self._ring.owner(name)) != self._shard:
            raise Refusal(421, f"the model {name!r} belongs to the shard {owner}, and this is {self._shard}")

    def require_settled(self, name: str) -> None:
        if self._previous and (owner := self._previous.owner(name)) != self._shard:
            raise Refusal(
                409,
                f"models are being moved, and {name!r} belonged to the shard {owner}. "
                "Upload it from there, or create it once the move is over",
            )

    def check_stored(self, names: Sequence[str]) -> None:
        if self._ring is None or self._previous is not None:
            return
        if misplaced := [name for name in names if self._ring.owner(name) != self._shard]:
            raise StartError(
                f"{len(misplaced)} stored models, such as {misplaced[0]!r}, belong to other shards under --shards. "
                "Start every shard with --previous-shards, and move them"
            )
