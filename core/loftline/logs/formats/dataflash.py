"""ArduPilot's DataFlash messages as channels, for its binary and its text files alike."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.logs.channels import Channel, LogError, Progress, instance_channel, read_by_group
from loftline.logs.formats.packed import PackedFile, instance_label

_SECONDS = {"TimeUS": 1e-6, "TimeMS": 1e-3}
_DESCRIPTIONS = ("FMT", "FMTU", "UNIT", "MULT", "PARM")  # messages about the log, and not the flight
_NOT_NUMBERS = "nNZaM"  # letters of a format: text, an array, and a flight mode, which text files spell out
# Logs from before 2018 state no units.
_UNITS = {"TimeUS": "us", "TimeMS": "ms"} | {f"Gyr{axis}": "rad/s" for axis in "XYZ"}
_UNITS |= {f"Acc{axis}": "m/s^2" for axis in "XYZ"}


class _Field(NamedTuple):
    message: Any  # pymavlink's DFFormat
    starts: Ints  # where each of one instance's messages starts in the file
    column: str | None  # None for a time that is worked out from those places


class DataFlash(ABC):
    """Old logs leave some messages without a time. They get one from where they lie among those that have one."""

    def __init__(self, path: Path) -> None:
        self._file = PackedFile(path)
        self.notes: list[str] = []
        found = [(m, starts) for m, starts in self._index(path) if len(starts) and m.name not in _DESCRIPTIONS]
        found.sort(key=lambda item: item[0].name)
        if not found:
            raise LogError("cannot read it as a DataFlash log: it holds no message")
        self._reference = self._find_reference(found)
        self._rows = max(found, key=lambda item: len(item[1]))[1]
        self._fields: dict[Channel, _Field] = {}
        for message, starts in found:
            self._add(message, starts)
        self.channels = list(self._fields)
        if self._reference is None:
            self.notes.append("no message has a time, so each channel is read beside the commonest message")

    @abstractmethod
    def _index(self, path: Path) -> list[tuple[Any, Ints]]:
        """Each kind of message, and where its whole ones start."""

    @abstractmethod
    def _numbers(self, message: Any, starts: Ints, columns: Sequence[str]) -> list[Floats]: ...

    @abstractmethod
    def _words(self, message: Any, starts: Ints, column: str) -> np.ndarray: ...

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        return read_by_group(channels, self._read_instance, progress)

    def _read_instance(self, channels: Sequence[Channel]) -> list[Floats]:
        message, starts, _ = self._fields[channels[0]]
        asked = [self._fields[channel].column for channel in channels]
        columns = list(dict.fromkeys(column for column in asked if column))
        arrays = dict(zip(columns, self._numbers(message, starts, columns) if columns else (), strict=True))
        if self._reference is None:
            return [np.interp(self._rows, starts, arrays[column], np.nan, np.nan) for column in asked if column]
        return [arrays[column] if column else np.interp(starts, *self._reference, np.nan, np.nan) for column in asked]

    def _add(self, message: Any, starts: Ints) -> None:
        letters = dict(zip(message.columns, message.format, strict=False))
        numbering = message.instance_field or ("Name" if {"Name", "Value"} <= set(letters) else None)
        columns: dict[str, str | None] = {c: c for c in letters if letters[c] not in _NOT_NUMBERS and c != numbering}
        if not columns:
            return
        if message.name.startswith("GPS"):  # its times are of the week, and `T` is since boot
            week = next((name for name in ("TimeMS", "Time") if name in columns), None)
            columns |= {"WeekMS": columns.pop(week)} if week else {}
            columns |= {"TimeMS": columns.pop("T")} if "T" in columns else {}
        if self._reference is not None and not _SECONDS.keys() & columns:
            columns["t"] = None
        labels: np.ndarray = np.zeros(len(starts))
        if numbering and numbering in letters:
            named = letters[numbering] in _NOT_NUMBERS
            labels = (
                self._words(message, starts, numbering) if named else self._numbers(message, starts, [numbering])[0]
            )
        instances = np.unique(labels[labels == labels])  # a garbled line has NaN
        for instance in instances:
            own = starts[labels == instance] if len(instances) > 1 else starts
            for name, column in columns.items():
                stated = message.get_unit(column) if column and not name.startswith("Time") else None
                unit = (stated or _UNITS.get(name)) if column else "s"
                channel = instance_channel(message.name, instance_label(instance), len(instances), name, unit)
                self._fields[channel] = _Field(message, own, column)

    def _find_reference(self, found: list[tuple[Any, Ints]]) -> tuple[Ints, Floats] | None:
        """The places and seconds of the commonest message with a running time; failing that, of the GPS's fixes."""
        clocks = [(m, s, c, unit) for m, s in found for c, unit in _SECONDS.items() if not m.name.startswith("GPS")]
        clocks.sort(key=lambda clock: -len(clock[1]))
        of_gps = {"TimeUS": 1e-6, "T": 1e-3, "TimeMS": 1e-3, "Time": 1e-3}
        clocks += [(m, s, c, unit) for m, s in found for c, unit in of_gps.items() if m.name == "GPS"]
        for message, starts, column, unit in clocks:
            if column in message.columns:
                t = unit * self._numbers(message, starts, [column])[0]
                if (running := t > 0).any() and np.ptp(t[running]):
                    return starts[running], t[running]
        return None
