"""DataFlash `.log` files, as Mission Planner writes them. pymavlink describes the messages, and Arrow reads them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loftline.arrays import Floats, Ints
from loftline.errors import needs_extra
from loftline.logs.formats.csv_cells import to_numbers
from loftline.logs.formats.dataflash import DataFlash

with needs_extra("logs"):
    from pymavlink.DFReader import DFFormat

_SCANNED_BYTES = 1 << 22  # at a time, for the ends of lines
_BLOCK_LINES = 1 << 15
_NAME = np.dtype("S5")  # up to four letters, and a comma
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class TextDataFlash(DataFlash):
    def _index(self, path: Path) -> list[tuple[Any, Ints]]:
        data = self._file.bytes
        blocks = range(0, len(data), _SCANNED_BYTES)
        # A last line without its end was cut short.
        self._ends = np.concatenate([at + np.flatnonzero(data[at : at + _SCANNED_BYTES] == ord("\n")) for at in blocks])
        starts = np.r_[3 * (data[:3].tobytes() == _BYTE_ORDER_MARK), self._ends + 1][:-1]
        heads, numbers = np.unique(self._file.gather(starts, _NAME), return_inverse=True)
        names, kinds = np.unique([head.partition(b",")[0].decode("latin-1") for head in heads], return_inverse=True)
        kinds = kinds[numbers]

        def named(name: str) -> Ints:
            return np.asarray(starts[np.isin(kinds, np.flatnonzero(names == name))])

        def described(name: str) -> Iterator[list[str]]:
            return ([cell.strip() for cell in line.decode("latin-1").split(",")] for line in self._lines(named(name)))

        messages = {}
        for cells in described("FMT"):
            with suppress(Exception), redirect_stdout(io.StringIO()):  # pymavlink raises a bare one, and prints
                messages[cells[1]] = DFFormat(int(cells[1]), cells[3], int(cells[2]), cells[4], ",".join(cells[5:]))
        units = {_letter(cells[2]): cells[3] for cells in described("UNIT") if len(cells) == 4}
        with suppress(ValueError, IndexError):
            multiples = {_letter(cells[2]): float(f"{float(cells[3]):.7g}") for cells in described("MULT")}
            for _, _, kind, unit_ids, multiple_ids in (cells for cells in described("FMTU") if len(cells) == 5):
                if kind in messages:
                    messages[kind].set_unit_ids(unit_ids, units)
                    messages[kind].set_mult_ids(multiple_ids.ljust(len(messages[kind].columns), "-"), multiples)
        return [(message, named(message.name)) for message in {m.name: m for m in messages.values()}.values()]

    def _numbers(self, message: Any, starts: Ints, columns: Sequence[str]) -> list[Floats]:
        parts = [[to_numbers(cells, ".")[0] for cells in block] for block in self._cells(message, starts, columns)]
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _words(self, message: Any, starts: Ints, column: str) -> np.ndarray:
        return np.array(
            [word or "" for (cells,) in self._cells(message, starts, [column]) for word in cells.to_pylist()]
        )

    def _lines(self, starts: Ints) -> list[bytes]:
        ends, data = self._ends[np.searchsorted(self._ends, starts)], self._file.bytes.data
        return [data[start:end].tobytes() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def _cells(self, message: Any, starts: Ints, columns: Sequence[str]) -> Iterator[list[Any]]:
        """A line with too few or too many cells is read as empty."""
        for first in range(0, len(starts), _BLOCK_LINES):
            text = b"\n".join(self._lines(starts[first : first + _BLOCK_LINES])).decode(errors="replace")
            lines = pc.split_pattern(pc.split_pattern(pa.array([text]), "\n").flatten(), ",")
            whole = pc.equal(pc.list_value_length(lines), len(message.columns) + 1)
            lines = pc.if_else(whole, lines, pa.scalar([None] * (len(message.columns) + 1), lines.type))
            yield [pc.ascii_trim_whitespace(pc.list_element(lines, message.colhash[column] + 1)) for column in columns]


def _letter(cell: str) -> str:
    """The id of a unit or a multiple, which is written as its character's code."""
    return chr(int(cell) % 256) if cell.isdecimal() else cell
