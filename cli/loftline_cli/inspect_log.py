"""`loftline inspect`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from loftline.errors import InputError
from loftline.logs.options import LogOptions
from loftline_cli.arguments import check_destination
from loftline_cli.log_options import as_arguments, reads_logs
from loftline_cli.terminal import aligned, say, stages

Channels = list[str] | None


@reads_logs(without=("channels", "units"))
def inspect(
    log: Annotated[Path, typer.Argument(help="A CSV, Parquet, MATLAB .mat, PX4 .ulg or ArduPilot .bin file.")],
    options: LogOptions,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="SPEC", help="Save the draft here.")] = None,
    inputs: Annotated[Channels, typer.Option("--input", metavar="CHANNEL", help="An input. Repeat it.")] = None,
    outputs: Annotated[Channels, typer.Option("--output", metavar="CHANNEL", help="An output. Repeat it.")] = None,
) -> None:
    """List a log's channels, rates and ranges, and draft a spec."""
    from loftline.logs.draft import draft_spec
    from loftline.logs.survey import survey

    if out:
        check_destination(out)
        if out.exists() or out.suffix.lower() == ".json":
            raise InputError(f"give the draft a new name ending in .toml, not {out}: it never replaces a file")
    with stages([log]) as stage:
        found = survey(log, options, stage("Reading"))
    say(*aligned(found.table()), "", *found.notes)
    try:
        draft = draft_spec(found, inputs or (), outputs or ())
    except InputError as error:
        if out or inputs or outputs:
            raise
        return say(f"No draft: {error}")
    spec = out or Path("spec.toml")
    command = ["loftline", "fit", str(spec), str(log), "--out", str(spec.with_suffix(".loftline"))]
    command += as_arguments(replace(found.options, channels=draft.channels))
    say("", "# A draft from the channels' names. Pick others with --input and --output.", *draft.text.splitlines(), "")
    if out:
        out.write_text(draft.text, encoding="utf-8")
    say(f"# Wrote {out}. Next:" if out else f"# Save it with --out {spec}. Next:", f"# {shlex.join(command)}")
