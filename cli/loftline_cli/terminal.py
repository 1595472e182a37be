"""What the commands show: lines, tables and progress bars."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from loftline.logs.formats import files_of

if TYPE_CHECKING:
    from loftline.logs.samples import Samples

LONG_LOG_BYTES = 20_000_000  # in a file or a pipe, only a long job leaves its bars


def say(*lines: str) -> None:
    """Names come from users' files, so nothing in them may steer the terminal or upset its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        typer.echo(_printable(line).encode(encoding, "backslashreplace").decode(encoding))


def warn(line: str) -> None:
    """To standard error, with the same care."""
    typer.echo(_printable(line), err=True)


def reading_lines(samples: "Samples") -> list[str]:
    """What was read from each log."""
    return [line for reading in samples.readings for line in reading.lines()]


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


@contextmanager
def stages(logs: Sequence[Path], long: bool = False) -> Iterator[Callable[[str], Callable[[float], None]]]:
    """Yields a function that starts a named bar in place of the last, and returns what moves it from 0 to 1."""
    from tqdm import tqdm

    live = sys.stderr.isatty()
    shown = live or long or sum(file.stat().st_size for log in logs for file in files_of(log)) > LONG_LOG_BYTES
    layout = "{desc:16}{percentage:3.0f}%|{bar:40}| {elapsed}"
    with ExitStack() as current:

        def stage(name: str) -> Callable[[float], None]:
            current.close()
            bar = tqdm(desc=_printable(name), total=1, disable=not shown, leave=not live, bar_format=layout, miniters=0)
            current.enter_context(bar)
            current.push(lambda kind, *_: None if kind else advance(1.0))

            def advance(done: float) -> None:
                bar.update(min(done, 1.0) - bar.n)

            return advance

        yield stage
