"""The messages between clients and the service, defined once for both ends. See docs/protocol.md.

On the stream, arrays are `bytes`: little-endian float64 in C order, and one byte a flag.
"""

import re
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from loftline.errors import InputError
from loftline.results import Event, Health

SUBPROTOCOL = "loftline.v1"
MSGPACK = "application/msgpack"
PROBLEM = "application/problem+json"
FLOAT_BYTES = 8
STARTING = "the server is starting: it is compiling kernels or loading models"  # the detail of that 503
# Refusals that a link makes for itself, in the service's words.
OTHER_SPEC = "the model {0!r} exists with another spec; use another name, or delete it, as `loftline delete {0}` does"
READ_ONLY = "this token is read-only"
TIME_MISSING = "t is missing: this spec conditions its signals, so each row needs its time in s"

MAX_FRAME_BYTES = 8 << 20  # holds the most rows of the widest spec
MAX_FRAME_ROWS = 4096
MAX_FRAME_DERIVATIVES = 1 << 18  # Jacobian entries in one reply, so that it too fits in a frame
MAX_BATCH_ROWS = 250_000
MAX_STREAM_NAME = 128
MAX_SEQ = 1 << 53  # exact in a language whose only number is a double
SYNC_SECONDS = 0.1  # the longest that a `sync` holds up the frames behind it

NAME_PATTERN = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
TOKEN_PATTERN = "[!-~]*"  # it travels in a header
TOKEN_RULE = "printable ASCII with no space or line break"

StreamName = Annotated[str, Meta(max_length=MAX_STREAM_NAME)]
Count = Annotated[int, Meta(ge=0, le=MAX_SEQ)]
Seq = Annotated[int, Meta(ge=1, le=MAX_SEQ)]


def check_name(name: str, kind: str = "model") -> str:
    if not (isinstance(name, str) and re.fullmatch(NAME_PATTERN, name)):
        raise InputError(
            f"{name!r:.80} cannot name a {kind}: use 1 to 64 ASCII letters, digits, '.', '_' or '-', "
            "starting with a letter or digit"
        )
    return name


class Frame(Struct, tag_field="type", omit_defaults=True, kw_only=True):
    """Each frame from a client gets exactly one frame back, in order."""


class Hello(Frame, tag="hello", forbid_unknown_fields=True):
    stream: StreamName | None = None
    identity: str | None = None  # of the model, when the client has met it before
    events: Count = 0  # the number of the last event that the client has
    revisions: bool = False  # send an event again, under its number, when a better estimate replaces it


class Step(Frame, tag="step", forbid_unknown_fields=True):
    x: bytes
    y: bytes | None = None
    t: bytes | None = None
    seq: Seq | None = None  # of the first row
    estimate: Literal["all", "last", "none"] = "all"


class Sync(Frame, tag="sync", forbid_unknown_fields=True):
    """Wait, for at most SYNC_SECONDS, until the stream's marks reach these."""

    stored: Count = 0
    learnt: Count = 0


class Problem(Frame, tag="problem"):
    status: int
    detail: str


class Progress(Frame, tag="progress"):
    """The stream's highest sequence numbers: queued, on disk, and in a published version."""

    accepted: int
    stored: int
    learnt: int
    events: tuple[Event, ...] = ()
    refused: Problem | None = None  # the frame's samples were sound but not taken: send them again


class Welcome(Progress, tag="welcome", kw_only=True):
    identity: str
    spec: dict[str, Any]
    needs_time: bool
    may_write: bool


class Answer(Progress, tag="answer", kw_only=True):
    version: int
    x: bytes
    value: bytes
    jacobian: bytes
    inside: bytes
    jacobian_std: bytes
    identified: bytes
    coverage: bytes
    unavailable: tuple[int, ...] = ()
    behind: float = 0.0  # s of flight that were accepted and are not yet in this version


ANSWER_ARRAYS = "x", "value", "jacobian", "inside", "jacobian_std", "identified", "coverage"

Request = Hello | Step | Sync
Response = Problem | Progress | Welcome | Answer


class Array(Struct, forbid_unknown_fields=True):
    """An array in a REST body, as bytes laid out as on the stream. In JSON they are base64."""

    shape: tuple[Annotated[int, Meta(ge=0, lt=1 << 31)], ...]
    data: memoryview

    @classmethod
    def of(cls, array: np.ndarray | np.generic) -> "Array":
        """`array` holds float64 or flags."""
        return cls(array.shape, np.ravel(array).view(np.uint8).data)

    def unpack(self, kind: type = np.float64) -> np.ndarray:
        return np.frombuffer(self.data, kind).reshape(self.shape).copy()


class Estimates(Struct):
    """The reply to points that were sent as an `Array`."""

    value: Array
    jacobian: Array
    version: int
    inside: Array


class Assessed(Struct):
    """What that reply adds, unless `assess` is false."""

    jacobian_std: Array
    identified: Array
    coverage: Array
    unavailable: tuple[int, ...]


class Status(Struct, kw_only=True):
    """A model in the service. `samples` counts rows accepted so far, and a reset does not lower it."""

    name: str
    identity: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    samples: int
    stored: int
    learnt: int
    skipped: int
    version: int
    frozen: bool
    checkpoints: tuple[str, ...]
    events: int
    effort: float
    backend: str
    backend_failures: int
    memory_bytes: int
    fault: str | None
    dropped: dict[str, int] = {}  # of the rows `learnt`, those that conditioning left out, by cause
    forgotten_streams: int = 0
    behind: float = 0.0  # s of flight
    health: Health | None = None


class Listing(Struct):
    """One shard's models. `damaged` gives the cause for each that could not be loaded."""

    models: list[Status]
    damaged: dict[str, str]
    shard: str | None


class Receipt(Struct):
    """The rows are on disk. `accepted` and `duplicates` count this request's, and `samples` the model's."""

    accepted: int
    duplicates: int
    samples: int
    version: int
    behind: float = 0.0  # s of flight that were accepted and are not yet in this version


class Events(Struct):
    events: list[Event]
