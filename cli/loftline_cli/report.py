"""`loftline report`."""

from pathlib import Path
from typing import Annotated

import typer

from loftline.logs.options import LogOptions
from loftline_cli.arguments import check_destination
from loftline_cli.log_options import Logs, reads_logs
from loftline_cli.terminal import say, stages


@reads_logs()
def report(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    logs: Logs,
    options: LogOptions,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="PAGE", help="By default, MODEL.html.")] = None,
) -> None:
    """Write one HTML page that judges a model against logs."""
    from loftline.logs.record import recall
    from loftline.logs.review import review
    from loftline.logs.samples import read_samples
    from loftline.model import load
    from loftline.report.page import render

    out = out or model.with_suffix(".html")
    check_destination(out, model, *logs)
    loaded = load(model)
    options, record = recall(loaded, logs, options)
    with stages(logs) as stage:
        samples = read_samples(loaded.spec, logs, options, stage("Reading"), units=record.units if record else None)
        found = review(loaded, samples, record, stage("Judging"))
        page = render(f"Loftline report: {model.name}", found, stage("Drawing"))
    out.write_text(page, "utf-8", "replace")
    say(*(f"warning: {warning}" for warning in found.warnings), f"Wrote {out}")
