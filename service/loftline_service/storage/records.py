"""What the log and the checkpoints hold."""

from typing import Literal

import msgspec
import numpy as np

from loftline import wire
from loftline.arrays import Floats
from loftline.model import Model
from loftline_service.limits import MAX_COMMANDS, MAX_STREAM_NAMES

Command = Literal["freeze", "resume", "reset", "checkpoint", "rollback", "forget_checkpoint"]

SLICE_ROWS = 512  # learnt in one call, so that a large batch shares its worker with other models


class Record(msgspec.Struct, gc=False):
    """One change to a model: rows of one stream, or a command."""

    position: int = 0  # in the model's log; rises with each record
    kind: Literal["samples"] | Command = "samples"
    name: str = ""  # of the stream, or of the command's checkpoint
    seq: int = 0  # of the last row; 0 if the rows have no numbers
    rows: int = 0
    x: bytearray = bytearray()
    y: bytearray = bytearray()
    t: bytearray = bytearray()  # empty if the rows have no times; for a command, the Unix time that it came
    effort: float = 1.0  # with which the rows are learnt, both at first and in a replay

    @property
    def nbytes(self) -> int:
        return len(self.x) + len(self.y) + len(self.t)

    def arrays(self, start: int) -> tuple[Floats, Floats, Floats | None]:
        """The slice of rows that begins here."""
        part = slice(start, start + SLICE_ROWS)
        x, y = (np.frombuffer(data).reshape(self.rows, -1)[part] for data in (self.x, self.y))
        return x, y, np.frombuffer(self.t)[part] if self.t else None

    def teach(self, model: Model, start: int) -> int:
        """Have the model learn one slice, which makes one version. Returns where the next begins."""
        x, y, t = self.arrays(start)
        model.learn(x, y, t, stream=self.name, effort=self.effort, check_pace=False)
        return start + len(x)


class Commanded(msgspec.Struct, frozen=True):
    """A command that was carried out."""

    kind: str
    checkpoint: str
    sample: int  # how many samples the model had seen
    unix_time: float | None
    t: float | None  # on the live page's time axis


class Bookmark(msgspec.Struct):
    """How much of the log a model file holds. It is saved in the model's notes, so the two cannot part."""

    name: str
    identity: str
    position: wire.Count
    samples: wire.Count
    streams: dict[wire.StreamName, wire.Count]  # each one's last sequence number, least recently used first
    skipped: wire.Count = 0  # rows that the learner failed on twice
    # Both are replaced whole, since other threads read them.
    commands: tuple[Commanded, ...] = ()
    checkpoints: dict[str, Commanded] = {}  # the command that made each

    def carry_out(self, record: Record, model: Model, t: float | None = None) -> None:
        """Apply a command, and remember it unless it is refused."""
        getattr(model, record.kind)(*([record.name] if record.name else []))
        unix_time = np.frombuffer(record.t).item() if record.t else None
        done = Commanded(record.kind, record.name, model.samples, unix_time, t)
        made = self.checkpoints | ({record.name: done} if record.kind == "checkpoint" else {})
        self.checkpoints = {name: made[name] for name in model.checkpoints if name in made}
        self.commands = (*self.commands, done)[-MAX_COMMANDS:]

    def advance(self, record: Record) -> None:
        self.position = record.position
        self.samples += record.rows
        if record.seq:
            self.streams.pop(record.name, None)
            self.streams[record.name] = record.seq
            if len(self.streams) > MAX_STREAM_NAMES:
                del self.streams[next(iter(self.streams))]

    def write_into(self, model: Model) -> None:
        # Pairs, because an encoder may sort keys.
        model.notes["service"] = msgspec.to_builtins(self) | {"streams": [*map(list, self.streams.items())]}

    @classmethod
    def read_from(cls, model: Model) -> "Bookmark | None":
        try:
            notes = model.notes["service"]
            return msgspec.convert(notes | {"streams": dict(notes["streams"][-MAX_STREAM_NAMES:])}, cls)
        except (KeyError, TypeError, ValueError):
            return None
