"""CSV files, read a block at a time with Arrow."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from loftline.arrays import Floats
from loftline.logs.channels import Channel, LogError, Progress
from loftline.logs.formats.csv_cells import STAMP, decimal_mark, to_numbers
from loftline.logs.formats.csv_layout import COMMENT_MARKS, mostly_words, read_layout, regular
from loftline.logs.formats.damage import reading_as

BLOCK_CHARACTERS = 1 << 22  # parsed together, which bounds the text held in memory
MAX_CELL_LINES = 100  # of one quoted cell; a quote that stays open for longer is a garbled byte
# A logger garbles a rare line. Any more are a way of writing numbers that we do not know, such as (1.5) for -1.5,
# and leaving those out would bias the fit.
MAX_GARBLED_SHARE = 1e-3
MAX_RAGGED_SHARE = 0.01  # of the lines; more with a wrong number of cells are another layout, not damage
ALWAYS_TOLERATED_RAGGED = 3  # a cut last line, and a footer


@dataclass
class _Faults:
    count: int = 0
    first: str = ""

    def add(self, count: int, example: str) -> None:
        self.count += count
        self.first = self.first or example


class CsvLog:
    def __init__(self, path: Path, encoding: str, decimal: str | None) -> None:
        self._path, self._encoding, self._decimal = path, encoding, decimal
        self._layout = layout = read_layout(path, encoding)
        self._columns = {}
        for column, channel in enumerate(layout.channels):
            cells = [row[column] for row in layout.sample if column < len(row) and row[column]]
            if cells and re.match(STAMP, cells[0]):
                self._columns[replace(channel, unit="s")] = column
            else:
                self._columns[replace(channel, text=mostly_words(cells))] = column
        self.channels = [channel for channel in self._columns if channel.name]
        self.notes: list[str] = []

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        columns = [self._columns[channel] for channel in channels]
        decimal = self._decimal
        parts: list[list[Floats]] = [[] for _ in channels]
        ragged, garbled, rows = _Faults(), [_Faults() for _ in channels], 0
        with reading_as("CSV"):
            for batch in self._batches(columns, ragged, progress):
                decimal = decimal or decimal_mark(batch.columns)
                for cells, part, faults in zip(batch.columns, parts, garbled, strict=True):
                    values, unread = to_numbers(cells, decimal or ".")
                    part.append(values)
                    if unread is not None and unread.any():
                        row = int(unread.argmax())
                        faults.add(int(unread.sum()), f"{cells[row].as_py()[:40]!r} in data row {rows + row + 1:,}")
                rows += batch.num_rows
        if ragged.count:
            note = f"lines without {len(self._layout.channels)} cells: {ragged.count:,}, such as {ragged.first!r}"
            if ragged.count > max(ALWAYS_TOLERATED_RAGGED, MAX_RAGGED_SHARE * rows):
                raise LogError(f"{note}; every row needs a cell, which may be empty, for each column")
            self.notes.append(f"{note}; left out")
        for channel, faults in zip(channels, garbled, strict=True):
            if faults.count:
                note = f"cells of {channel.name!r} that are not numbers: {faults.count:,}, such as {faults.first}"
                if faults.count > MAX_GARBLED_SHARE * rows:
                    raise LogError(f"{note}; write numbers like -1234{decimal or '.'}5, with the unit in the heading")
                self.notes.append(f"{note}; read as empty")
        return [np.concatenate([np.empty(0), *parts.pop(0)]) for _ in channels]

    def _batches(self, columns: list[int], ragged: _Faults, progress: Progress) -> Iterator[Any]:
        def skip(row: Any) -> str:
            if row.text.strip(f" \t\x1a{self._layout.separator}") and not row.text.startswith(COMMENT_MARKS):
                ragged.add(1 + row.text.count("\n"), row.text[:80])
            return "skip"

        layout, wanted = self._layout, [str(column) for column in columns]
        names = [str(column) for column in range(len(layout.channels))]
        # In a file that quotes nothing, one garbled byte would otherwise open a cell that swallows the rest.
        parsing = arrow_csv.ParseOptions(
            delimiter=layout.separator, quote_char=layout.quoted and '"', invalid_row_handler=skip
        )
        converting = arrow_csv.ConvertOptions(
            include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string()), strings_can_be_null=True
        )
        for text in self._blocks(progress):
            block = f"{regular(text, layout.separator)}\n".encode()
            reading = arrow_csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False)
            yield arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, converting)

    def _blocks(self, progress: Progress) -> Iterator[str]:
        """Whole rows of the table. A byte that is no text spoils only its own cell."""
        size = self._path.stat().st_size
        with self._path.open("rb") as raw, io.TextIOWrapper(raw, self._encoding, "replace") as file:
            for _ in range(self._layout.skipped_lines):
                file.readline()
            while text := file.read(BLOCK_CHARACTERS) + file.readline():
                if self._layout.quoted and text.count('"') % 2:  # a cell holds a line break
                    text += _through_closing_quote(file)
                yield text
                progress(raw.tell() / size)


def _through_closing_quote(file: TextIO) -> str:
    lines = []
    for _ in range(MAX_CELL_LINES):
        lines.append(file.readline())
        if lines[-1].count('"') % 2:
            break
    return "".join(lines)
