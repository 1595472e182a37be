"""From a CSV file's cells to numbers."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loftline.arrays import Flags, Floats
from loftline.logs.channels import LogError
from loftline.logs.formats.dates import TIME_OF_DAY

STAMP = rf"^(\d{{4}}-\d\d-\d\d[T ])?{TIME_OF_DAY}"  # a time of day, with or without its date; read as seconds
_CELLS_FOR_A_MARK = 2000  # of each column
_SPACES = " \t\u00a0\u202f"


def decimal_mark(columns: Iterable[Any]) -> str | None:
    """Whichever mark is used as no thousands separator is: `1,234` shows nothing. None if no cell has a mark."""
    marked = (cells.filter(_holds(cells, "[.,]"))[:_CELLS_FOR_A_MARK] for cells in columns)
    distinct = {cell.strip(_SPACES) for cells in marked for cell in cells.to_pylist()}
    shown = {}
    for mark in ".,":
        pattern = re.compile(rf"[-+\u2212]?((0?|\d{{4,}})[{mark}]\d+|[\d.,' ]*\d[{mark}](\d\d?|\d{{4,}}))([eE].*)?")
        if examples := sorted(filter(pattern.fullmatch, distinct)):
            shown[mark] = examples[0]
    if len(shown) == 2:
        raise LogError(f"it mixes decimal points and commas, as in {shown['.']!r} and {shown[',']!r}; use one of them")
    unclear = sorted(cell for cell in distinct if re.fullmatch(r"[-+\u2212]?\d{1,3},\d{3}", cell))
    if unclear and not shown:
        raise LogError(f"{unclear[0]!r} may hold a decimal comma or thousands; give --decimal , or --decimal .")
    return next(iter(shown), ".") if distinct else None


def to_numbers(cells: Any, decimal: str) -> tuple[Floats, Flags | None]:
    """An Arrow array of text as numbers, NaN where it holds none; and the cells that hold digits but no number."""
    try:
        if decimal == ".":
            return as_numbers(cells), None
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            return as_numbers(pc.replace_substring(cells, ",", ".")), None
    except pa.ArrowInvalid:
        pass  # some cell needs a closer look
    cells = pc.replace_substring(pc.utf8_trim(cells, _SPACES + '"'), "\u2212", "-")
    grouping = f"[{',' if decimal == '.' else '.'}'{_SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    valid = pc.match_substring_regex(cells, rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$")
    plain = pc.replace_substring(pc.replace_substring_regex(cells, grouping, ""), decimal, ".")
    values = as_numbers(pc.if_else(valid, plain, None))
    if not np.isnan(values).any():
        return values, None
    for word, value in (("true", 1.0), ("false", 0.0)):
        values[_holds(cells, f"(?i)^{word}$")] = value
    stamps = _holds(cells, STAMP)
    if stamps.any():
        values[stamps] = _seconds(cells.filter(stamps))
    # Words, such as a repeated heading or a spreadsheet's #DIV/0!, are missing values.
    return values, np.isnan(values) & _holds(cells, r"^[^#\pL]*\pN")


def as_numbers(array: Any) -> Floats:
    """Any Arrow array that casts to numbers. Times and durations become seconds."""
    if hasattr(array.type, "unit"):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
        return as_numbers(pc.cast(array, f"int{array.type.bit_width}")) / per_second
    return np.array(pc.cast(array, pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _holds(cells: Any, pattern: str) -> Flags:
    return np.asarray(pc.fill_null(pc.match_substring_regex(cells, pattern), False).to_numpy(zero_copy_only=False))


def _seconds(stamps: Any) -> Floats:
    padded = pc.replace_substring_regex(pc.replace_substring(stamps, ",", "."), r"(^|[T ])(\d:)", r"\10\2")
    dated = pc.replace_substring_regex(padded, r"^(\d\d:)", r"1970-01-01 \1")
    zone = "UTC" if _holds(dated[:1], r":\d\d.*[-+Z]")[0] else None
    try:
        return as_numbers(pc.cast(dated, pa.timestamp("ns", zone)))
    except pa.ArrowInvalid as error:
        raise LogError(f"its times must all be seconds or all be like 2024-05-31T12:00:00.25: {error}") from error
