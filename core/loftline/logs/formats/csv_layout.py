"""Where a CSV file's table starts and how it is written, worked out from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from loftline.logs.channels import Channel, LogError, labelled
from loftline.logs.units import looks_like_a_unit

HEAD_CHARACTERS = 1 << 18  # enough for a long preamble, and for many rows of a table with a thousand columns
# The comma comes late, since files with decimal commas hold it on every line too.
SEPARATORS = ("\t", ";", "|", ",", " ")
COMMENT_MARKS = ("#", "%", "//")

_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?")

Row = list[str]


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    skipped_lines: int  # before the first row of numbers
    channels: list[Channel]  # one a column; a column with no heading has an empty name
    quoted: bool


def read_layout(path: Path, encoding: str) -> tuple[CsvLayout, list[Row]]:
    """The layout, and the first rows of data."""
    try:
        with path.open(encoding=encoding) as file:
            text = file.read(HEAD_CHARACTERS)
    except UnicodeError as error:
        raise LogError(
            f"it is not {encoding.removesuffix('-sig').upper()} text, nor a log in a binary format that is known. "
            "If it is text, save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from error
    except LookupError as error:
        raise LogError(f"--encoding {encoding} is not a known text encoding, such as cp1252 or utf-16") from error
    lines = text.split("\n")[: -1 if len(text) == HEAD_CHARACTERS else None]
    for separator in filter(text.__contains__, SEPARATORS):
        rows = [_split(line, separator) for line in lines]
        if found := find_table(rows):
            start, channels = found
            quoted = any(line.count('"') > 1 for line in lines[start:]) or any(map(_words, rows[start:][:2]))
            return CsvLayout(separator, start, channels, quoted), rows[start:]
    raise LogError("it holds no table: column names, then rows of numbers, split by commas, semicolons, tabs or spaces")


def find_table(rows: list[Row]) -> tuple[int, list[Channel]] | None:
    """The number of the first row of data, and its columns, if these rows hold words and then mostly numbers."""
    body = [row for row in rows if len(row) > 1 and any(map(_NUMBER.fullmatch, row))]
    if body and 2 * len(body) >= sum(map(any, rows[rows.index(body[0]) :])) and _follows_words(rows, body):
        return _table(rows, body)
    return None


def regular(text: str, separator: str) -> str:
    """Columns that are aligned with spaces, as if written with one between them."""
    return re.sub(r"(?m)^ +| +$| +(?= )", "", text) if separator == " " else text


def _split(line: str, separator: str) -> Row:
    try:
        return [cell.strip() for cell in next(csv.reader([regular(line, separator)], delimiter=separator), [])]
    except csv.Error:
        return []


def _follows_words(rows: list[Row], body: list[Row]) -> bool:
    """Whether some row of several words comes before the last row of numbers, as a header does."""
    last = next(index for index in reversed(range(len(rows))) if rows[index] is body[-1])
    return any(len(row) > 1 and _words(row) > 1 for row in rows[:last])


def mostly_words(cells: Row) -> bool:
    return 2 * _words([cell for cell in cells if cell.lower() not in ("true", "false", "nan")]) > len(cells)


def _words(cells: Row) -> int:
    return sum(bool(cell) and not _NUMBER.fullmatch(cell) for cell in cells)


def _table(rows: list[Row], body: list[Row]) -> tuple[int, list[Channel]]:
    width = Counter(map(len, body[len(body) // 2 :])).most_common(1)[0][0]
    sample = [row for row in body if len(row) == width]
    late = sample[len(sample) // 2 :]  # clear of any preamble
    columns = [[row[column] for row in late if row[column]] for column in range(width)]
    numeric = [index for index, cells in enumerate(columns) if 2 * _words(cells) < len(cells)]
    filled = max(index for index, cells in enumerate(columns) if cells) + 1
    above: list[Row] = []
    for number, row in enumerate(rows):
        cells = [row[index] for index in numeric if index < len(row) and row[index]]
        if 2 * _words(cells) < len(cells) and any(
            _words(line) > 1 and (len(row) == width or len(line) >= filled) for line in above
        ):
            return number, _channels(above, width, filled)
        if any(row):
            above.append(row)
    raise LogError("it has no row of column names above its numbers")


def _channels(above: list[Row], width: int, filled: int) -> list[Channel]:
    # Titles, groups and units repeat themselves or leave cells empty, so the header has the most different words.
    # Words that are units count for less. Of equals it is the first, since units mostly come below it.
    fitting = [index for index, row in enumerate(above) if len(row) >= filled and not any(row[width:])]
    position = max(fitting or range(len(above)), key=lambda index: _names(above[index]))
    header = above[position]
    if not fitting or _words(header) < 2:
        raise LogError(
            f"its header has {sum(map(bool, header))} names but its rows have {width} cells. "
            "If it has decimal commas, separate its columns with semicolons"
        )
    units = next((row for row in above[position + 1 :] if len(row) > 1 and _words(row)), [])
    if not units and position and 2 * _units(above[position - 1]) > _words(above[position - 1]) > 1:
        units = above[position - 1]
    names, units = ([_uncommented(row[0]), *row[1:], *[""] * width][:width] for row in (header, units or [""]))
    return labelled(names, list(map(_unbracketed, units)))


def _names(cells: Row) -> float:
    distinct = list(set(cells))
    return _words(distinct) - _units(distinct) / 2


def _units(cells: Row) -> int:
    return sum(looks_like_a_unit(_unbracketed(_uncommented(cell))) for cell in cells)


def _uncommented(cell: str) -> str:
    return re.sub(rf"^({'|'.join(COMMENT_MARKS)})\s*(?=\S)", "", cell)


def _unbracketed(unit: str) -> str:
    return unit[1:-1].strip() if unit[:1] + unit[-1:] in ("()", "[]") else unit
