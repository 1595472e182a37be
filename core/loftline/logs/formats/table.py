"""A table of text cells, from a CSV file or a sheet, turned into numbers a block at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from loftline.arrays import Floats
from loftline.logs.channels import Channel, LogError, Progress
from loftline.logs.formats.csv_cells import STAMP, decimal_mark, to_numbers
from loftline.logs.formats.csv_layout import Row, mostly_words
from loftline.logs.formats.dates import DATE, TIME_OF_DAY, days_of, seconds_since_midnight

# A logger garbles a rare line. Any more are a way of writing numbers that we do not know, such as (1.5) for -1.5,
# and leaving those out would bias the fit.
MAX_GARBLED_SHARE = 1e-3


@dataclass
class Faults:
    count: int = 0
    first: str = ""

    def add(self, count: int, example: str) -> None:
        self.count += count
        self.first = self.first or example


class TextTable(ABC):
    def __init__(self, channels: list[Channel], sample: list[Row], decimal: str | None) -> None:
        self._decimal = decimal
        self._columns: dict[Channel, int] = {}
        self._times_of_day: list[int] = []
        self._dates: list[int] = []
        blackbox = any(channel.name.startswith("gyroADC") for channel in channels)
        for column, channel in enumerate(channels):
            cells = [row[column] for row in sample if column < len(row) and row[column]]
            first = cells[0] if cells else ""
            if re.match(STAMP, first):
                channel = replace(channel, unit="s", clock=True)
                if re.match(TIME_OF_DAY, first):
                    self._times_of_day.append(column)
            elif re.fullmatch(DATE, first):
                channel = replace(channel, text=True)
                self._dates.append(column)
            elif blackbox and channel.name == "time":  # Betaflight and INAV count microseconds
                channel = replace(channel, unit=channel.unit or "us")
            else:
                channel = replace(channel, text=mostly_words(cells))
            self._columns[channel] = column
        self.channels = [channel for channel in self._columns if channel.name]
        self.notes: list[str] = []

    @abstractmethod
    def _blocks(self, columns: list[int], progress: Progress) -> Iterator[list[Any]]:
        """These columns of each block of rows, as Arrow arrays of text."""

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        columns = [self._columns[channel] for channel in channels]
        dated = [date for date in self._dates[:1] if date not in columns and set(columns) & set(self._times_of_day)]
        decimal, dates = self._decimal, list[Any]()
        parts: list[list[Floats]] = [[] for _ in channels]
        garbled, rows = [Faults() for _ in channels], 0
        for block in self._blocks(columns + dated, progress):
            if dated:
                dates += block.pop().dictionary_encode().chunks
            decimal = decimal or decimal_mark(block)
            for cells, part, faults in zip(block, parts, garbled, strict=True):
                values, unread = to_numbers(cells, decimal or ".")
                part.append(values)
                if unread is not None and unread.any():
                    row = int(unread.argmax())
                    faults.add(int(unread.sum()), f"{cells[row].as_py()[:40]!r} in data row {rows + row + 1:,}")
            rows += len(block[0])
        for channel, faults in zip(channels, garbled, strict=True):
            if faults.count:
                note = f"cells of {channel.name!r} that are not numbers: {faults.count:,}, such as {faults.first}"
                if faults.count > MAX_GARBLED_SHARE * rows:
                    raise LogError(f"{note}; write numbers like -1234{decimal or '.'}5, with the unit in the heading")
                self.notes.append(f"{note}; read as empty")
        days = days_of(pa.chunked_array(dates)) if dates else None
        arrays = (np.concatenate([np.empty(0), *parts.pop(0)]) for _ in channels)
        return [
            seconds_since_midnight(values, days) if column in self._times_of_day else values
            for column, values in zip(columns, arrays, strict=True)
        ]
