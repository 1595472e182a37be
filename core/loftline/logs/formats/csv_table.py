"""CSV files, read a block at a time with Arrow."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.csv as arrow_csv

from loftline.logs.channels import LogError, Progress
from loftline.logs.formats.csv_layout import COMMENT_MARKS, read_layout, regular
from loftline.logs.formats.damage import reading_as
from loftline.logs.formats.table import Faults, TextTable

BLOCK_CHARACTERS = 1 << 22  # parsed together, which bounds the text held in memory
MAX_CELL_LINES = 100  # of one quoted cell; a quote that stays open for longer is a garbled byte
MAX_RAGGED_SHARE = 0.01  # of the lines; more with a wrong number of cells are another layout, not damage
ALWAYS_TOLERATED_RAGGED = 3  # a cut last line, and a footer


class CsvLog(TextTable):
    def __init__(self, path: Path, encoding: str, decimal: str | None) -> None:
        self._path, self._encoding = path, encoding
        self._layout, sample = read_layout(path, encoding)
        super().__init__(self._layout.channels, sample, decimal)

    def _blocks(self, columns: list[int], progress: Progress) -> Iterator[list[Any]]:
        def skip(row: Any) -> str:
            if row.text.strip(f" \t\x1a{layout.separator}") and not row.text.startswith(COMMENT_MARKS):
                ragged.add(1 + row.text.count("\n"), row.text[:80])
            return "skip"

        layout, wanted, ragged, rows = self._layout, [str(column) for column in columns], Faults(), 0
        names = [str(column) for column in range(len(layout.channels))]
        # In a file that quotes nothing, one garbled byte would otherwise open a cell that swallows the rest.
        parsing = arrow_csv.ParseOptions(
            delimiter=layout.separator, quote_char=layout.quoted and '"', invalid_row_handler=skip
        )
        converting = arrow_csv.ConvertOptions(
            include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string()), strings_can_be_null=True
        )
        with reading_as("CSV"):
            for text in self._texts(progress):
                block = f"{regular(text, layout.separator)}\n".encode()
                reading = arrow_csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False)
                table = arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
                rows += table.num_rows
                yield table.columns
        if ragged.count:
            note = f"lines without {len(names)} cells: {ragged.count:,}, such as {ragged.first!r}"
            if ragged.count > max(ALWAYS_TOLERATED_RAGGED, MAX_RAGGED_SHARE * rows):
                raise LogError(f"{note}; every row needs a cell, which may be empty, for each column")
            self.notes.append(f"{note}; left out")

    def _texts(self, progress: Progress) -> Iterator[str]:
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
