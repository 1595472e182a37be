"""The options of every command that reads logs."""

import functools
import inspect
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from loftline.logs.options import LogOptions
from loftline_cli.arguments import pairs

FORMATS = "CSV, Parquet, Excel, MATLAB, ULog, DataFlash, MAVLink .tlog, a ROS bag, or a folder of topics."
Logs = Annotated[list[Path], typer.Argument(metavar="LOG", help=f"Each is {FORMATS}")]


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading logs")


def _log_options(
    channels: Annotated[
        list[str] | None, _option("--map", "NAME=CHANNEL", "The channel for a name. Repeat it.")
    ] = None,
    units: Annotated[
        list[str] | None, _option("--unit", "NAME=UNIT", "The unit that the log holds. Repeat it.")
    ] = None,
    time: Annotated[str | None, _option("--time", "CHANNEL", "The time, if not t, time or timestamp.")] = None,
    time_unit: Annotated[str | None, _option("--time-unit", "UNIT", "s, ms, us or ns.")] = None,
    start: Annotated[float | None, _option("--start", "SECONDS", "Leave out rows before this time.")] = None,
    end: Annotated[float | None, _option("--end", "SECONDS", "Leave out rows after this time.")] = None,
    decimal: Annotated[str | None, _option("--decimal", "MARK", "A CSV file's decimal mark, if unclear.")] = None,
    encoding: Annotated[str | None, _option("--encoding", "NAME", "A CSV file's encoding, if not UTF-8.")] = None,
) -> LogOptions:
    tables = pairs("--map", channels), pairs("--unit", units)
    return LogOptions(*tables, time, time_unit, start, end, decimal, encoding or LogOptions.encoding)


def reads_logs(*, without: tuple[str, ...] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options, in place of its parameter `options`."""
    added = {name: one for name, one in inspect.signature(_log_options).parameters.items() if name not in without}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            options = _log_options(**{name: arguments.pop(name) for name in added})
            command(options=options, **arguments)

        own = [one for name, one in inspect.signature(command).parameters.items() if name != "options"]
        parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (*own, *added.values())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def fit_command(spec: Path, logs: Sequence[Path], options: LogOptions) -> str:
    """The command line that fits this spec with these options."""
    words = ["loftline", "fit", str(spec), *map(str, logs), "--out", str(spec.with_suffix(".loftline"))]
    words += [word for name, channel in options.channels.items() for word in ("--map", f"{name}={channel}")]
    words += [word for name, unit in options.units.items() for word in ("--unit", f"{name}={unit}")]
    for name in ("time", "time_unit", "start", "end", "decimal", "encoding"):
        if (value := getattr(options, name)) != getattr(LogOptions, name):
            words += [f"--{name.replace('_', '-')}", str(value)]
    return shlex.join(words)
