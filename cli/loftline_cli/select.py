"""`loftline select`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from loftline.logs.options import LogOptions
from loftline_cli.arguments import check_destination
from loftline_cli.log_options import Logs, fit_command, reads_logs
from loftline_cli.terminal import reading_lines, say, stages


@reads_logs()
def select(
    spec: Annotated[Path, typer.Argument(help="A spec whose formulas name the inputs that may act.")],
    logs: Logs,
    options: LogOptions,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="SPEC", help="Save the new spec here.")] = None,
) -> None:
    """Choose a spec's terms and knots from logs, and explain each choice."""
    from loftline.logs.samples import read_samples
    from loftline.selection import choose
    from loftline.spec import read_spec
    from loftline.spec.writer import to_toml

    if out:
        check_destination(out, spec, *logs)
    given = read_spec(spec)
    with stages(logs, long=True) as stage:
        samples = read_samples(given, logs, options, stage("Reading"))
        chosen, reasons = choose(given, samples.x, samples.y, samples.t, stage)
    say(*reading_lines(samples), "", *reasons, "")
    if not out:
        return say(*to_toml(chosen).splitlines(), "", "# Save it with --out SPEC.")
    text = json.dumps(chosen.to_mapping(), indent=2) if out.suffix.lower() == ".json" else to_toml(chosen)
    out.write_text(text, encoding="utf-8")
    say(f"# Wrote {out}. Next:", f"# {fit_command(out, logs, options)}")
