"""DataFlash `.log` files, as Mission Planner writes them. pymavlink describes the messages, and Arrow reads them."""

import io
from codecs import BOM_UTF8
from collections import defaultdict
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
from loftline.logs.formats.packed import BLOCK_BYTES

with needs_extra("logs"):
    from pymavlink.DFReader import DFFormat

_NAME = np.dtype("S5")  # up to four letters, and a comma


class TextDataFlash(DataFlash):
    def _index(self, path: Path) -> list[tuple[Any, Ints]]:
        self._spans = self._find_lines()

        def described(name: str) -> Iterator[list[str]]:
            return (
                [cell.strip() for cell in line.decode("latin-1").split(",")]
                for line in self._lines(name, self._spans[name][:, 0])
            )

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
        return [
            (message, self._spans[message.name][:, 0]) for message in {m.name: m for m in messages.values()}.values()
        ]

    def _numbers(self, message: Any, starts: Ints, columns: Sequence[str]) -> list[Floats]:
        parts = [[to_numbers(cells, ".")[0] for cells in block] for block in self._cells(message, starts, columns)]
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _words(self, message: Any, starts: Ints, column: str) -> np.ndarray:
        return np.array(
            [word or "" for (cells,) in self._cells(message, starts, [column]) for word in cells.to_pylist()]
        )

    def _find_lines(self) -> dict[str, Ints]:
        """By message: the start and end of each line. The file's last, if it has no end, was cut short."""
        data, found = self._file.bytes, defaultdict[str, list[Ints]](list)
        firsts = np.arange(0, len(data), BLOCK_BYTES)
        last = len(BOM_UTF8) if data[: len(BOM_UTF8)].tobytes() == BOM_UTF8 else 0
        for at in (firsts[block.start] for block in self._file.blocks(firsts)):
            if len(ends := at + np.flatnonzero(data[at : at + BLOCK_BYTES] == ord("\n"))):
                spans, last = np.column_stack([np.r_[last, ends[:-1] + 1], ends]), ends[-1] + 1
                names = np.char.partition(self._file.gather(spans[:, 0], _NAME), b",")[:, 0]
                heads, kinds = np.unique(names, return_inverse=True)
                for kind, head in enumerate(heads):
                    found[head.decode("latin-1")].append(spans[kinds == kind])
        return defaultdict(
            lambda: np.empty((0, 2), np.int64), {name: np.vstack(found.pop(name)) for name in list(found)}
        )

    def _lines(self, name: str, starts: Ints) -> list[bytes]:
        spans, data = self._spans[name], self._file.bytes.data
        first, last = np.searchsorted(spans[:, 0], starts[[0, -1]]) if len(starts) else (0, -1)
        near = spans[first : last + 1]
        return [data[start:end].tobytes() for start, end in near[np.isin(near[:, 0], starts)].tolist()]

    def _cells(self, message: Any, starts: Ints, columns: Sequence[str]) -> Iterator[list[Any]]:
        """A line with too few or too many cells is read as empty."""
        for rows in self._file.blocks(starts):
            text = b"\n".join(self._lines(message.name, starts[rows])).decode(errors="replace")
            lines = pc.split_pattern(pc.split_pattern(pa.array([text]), "\n").flatten(), ",")
            whole = pc.equal(pc.list_value_length(lines), len(message.columns) + 1)
            lines = pc.if_else(whole, lines, pa.scalar([None] * (len(message.columns) + 1), lines.type))
            yield [pc.ascii_trim_whitespace(pc.list_element(lines, message.colhash[column] + 1)) for column in columns]


def _letter(cell: str) -> str:
    """The id of a unit or a multiple, which is written as its character's code."""
    return chr(int(cell) % 256) if cell.isdecimal() else cell
