"""Excel and OpenDocument workbooks, read with calamine. A sheet may be laid out in any way that a CSV file may."""

import datetime
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from loftline.arrays import Floats
from loftline.errors import about, needs_extra
from loftline.logs.channels import Channel, LogError, Progress, in_group, read_by_group
from loftline.logs.formats.csv_cells import decimal_mark
from loftline.logs.formats.csv_layout import find_table
from loftline.logs.formats.damage import reading_as
from loftline.logs.formats.table import TextTable

with needs_extra("logs"):
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

HEAD_ROWS = 1000  # from which the layout is worked out
BLOCK_ROWS = 1 << 14


class Workbook:
    """With several tables, each sheet is a group with its own time: `imu.p`."""

    def __init__(self, path: Path, decimal: str | None) -> None:
        self.notes: list[str] = []
        self._sheets: dict[str, _Sheet] = {}
        with reading_as("a workbook"), path.open("rb") as file:
            try:
                book = CalamineWorkbook.from_filelike(file)
            except CalamineError as error:
                raise LogError(
                    f"it is no workbook that can be read ({error}). If it is an archive, unpack it"
                ) from None
            for name in (sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet):
                try:
                    self._sheets[name] = _Sheet(book.get_sheet_by_name(name, load_merged_cells=False), decimal)
                except LogError as error:
                    self.notes.append(f"sheet {name!r} is left out: {error}")
        if not self._sheets:
            raise LogError("; ".join(["no sheet of the workbook holds a table", *self.notes[:1]]))
        self._sources = {
            in_group(own, name, alone=len(self._sheets) == 1): (name, own)
            for name, sheet in self._sheets.items()
            for own in sheet.channels
        }
        self.channels = list(self._sources)

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        return read_by_group(channels, self._read_sheet, progress)

    def _read_sheet(self, channels: Sequence[Channel]) -> list[Floats]:
        name = self._sources[channels[0]][0]
        with about(f"sheet {name!r}"):
            arrays = self._sheets[name].read([self._sources[channel][1] for channel in channels], lambda done: None)
        self.notes += self._sheets[name].notes
        return arrays


class _Sheet(TextTable):
    def __init__(self, sheet: Any, decimal: str | None) -> None:
        head = list(islice(sheet.iter_rows(), HEAD_ROWS)) if sheet.height else []
        rows = [[_text(cell, ".").strip() for cell in row] for row in head]
        found = find_table(rows)
        if found is None:
            raise LogError("it needs column names, then rows of numbers")
        self._sheet, (self._start, channels) = sheet, found
        typed = [cell for row in head[self._start :] for cell in row if isinstance(cell, str)]  # numbers kept as text
        self._mark = decimal or decimal_mark([pa.array(typed, pa.string())]) or "."
        super().__init__(channels, rows[self._start :], self._mark)

    def _blocks(self, columns: list[int], progress: Progress) -> Iterator[list[Any]]:
        rows = ([row[column] for column in columns] for row in islice(self._sheet.iter_rows(), self._start, None))
        while block := list(islice(rows, BLOCK_ROWS)):
            texts = ([_text(cell, self._mark) or None for cell in cells] for cells in zip(*block, strict=True))
            yield [pa.chunked_array([cells], pa.string()) for cells in texts]


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    return repr(cell).replace(".", mark) if isinstance(cell, float) else str(cell)
