"""ArduPilot DataFlash files. pymavlink finds and describes the messages, and NumPy gathers their fields."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.errors import needs_extra
from loftline.logs.channels import Channel, Progress, instance_channel
from loftline.logs.formats.damage import reading_as

with needs_extra("logs"):
    from pymavlink.DFReader import FORMAT_TO_STRUCT, DFReader_binary

_HEADER_BYTES = 3  # of a message: two of signature, and its kind
_PADDING_BYTES = 1024  # loggers pad the last block of the file
# Logs from before 2018 state no units.
_UNITS = {"TimeUS": "us", "TimeMS": "ms"} | {f"Gyr{axis}": "rad/s" for axis in "XYZ"}
_UNITS |= {f"Acc{axis}": "m/s^2" for axis in "XYZ"}


class _Field(NamedTuple):
    messages: Ints  # where each starts in the file
    offset: int
    dtype: np.dtype[Any]
    scale: float


class DataFlashLog:
    def __init__(self, path: Path) -> None:
        self._bytes = np.fromfile(path, np.uint8)
        self._fields: dict[Channel, _Field] = {}
        with reading_as("a DataFlash log"), DFReader_binary(str(path), zero_time_base=True) as reader:
            described = 0
            for kind, message in reader.formats.items():
                starts = np.array(reader.offsets[kind], np.int64)
                starts = starts[starts + message.len <= len(self._bytes)]  # power may fail in mid-message
                described += len(starts) * message.len
                if len(starts) and {"TimeUS", "TimeMS"} & set(message.columns):
                    self._fields.update(self._channels(message, starts))
        self.channels = list(self._fields)
        unread = len(self._bytes) - described
        self.notes = [f"{unread:,} bytes hold no message, and were passed over"] if unread > _PADDING_BYTES else []

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        return [self._gather(self._fields[channel]) for channel in channels]

    def _channels(self, message: Any, starts: Ints) -> Iterator[tuple[Channel, _Field]]:
        fields, offset = {}, _HEADER_BYTES
        for name, letter in zip(message.columns, message.format, strict=False):
            code, scale, _ = FORMAT_TO_STRUCT[letter]
            if not code.endswith("s"):
                fields[name] = _Field(starts, offset, np.dtype(f"<{code}"), scale or 1.0)
            offset += struct.calcsize(f"<{code}")
        if message.name.startswith("GPS") and "TimeMS" in fields:  # there it is the time of the week
            fields["WeekMS"] = fields.pop("TimeMS")
            if "T" not in fields:
                return
            fields["TimeMS"] = fields.pop("T")
        numbering = fields.pop(message.instance_field, None)
        numbers = self._gather(numbering) if numbering else np.zeros(len(starts))
        instances = np.unique(numbers)
        for instance in instances:
            own = starts[numbers == instance]
            for name, field in fields.items():
                stated = message.get_unit(name) if name in message.columns and not name.startswith("Time") else None
                unit = stated or _UNITS.get(name)
                channel = instance_channel(message.name, int(instance), len(instances), name, unit)
                yield channel, field._replace(messages=own)

    def _gather(self, field: _Field) -> Floats:
        places = field.messages[:, None] + field.offset + np.arange(field.dtype.itemsize)
        with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value too
            values: Floats = self._bytes[places].view(field.dtype)[:, 0].astype(np.float64) * field.scale
        return values
