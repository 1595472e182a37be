"""`loftline fit`."""

from pathlib import Path
from typing import Annotated

import typer

from loftline.logs.options import LogOptions
from loftline_cli.arguments import check_destination
from loftline_cli.log_options import Logs, reads_logs
from loftline_cli.terminal import aligned, reading_lines, say, stages


@reads_logs()
def fit(
    spec: Annotated[Path, typer.Argument(help="The model's spec, in TOML or JSON.")],
    logs: Logs,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    options: LogOptions,
) -> None:
    """Fit a model to logs, and say how far it can be trusted."""
    from loftline.logs.fitting import fit_log
    from loftline.logs.record import remember
    from loftline.logs.samples import read_samples
    from loftline.logs.verdict import derivative_table, lag_lines, score_table, signal_lines
    from loftline.spec import read_spec

    check_destination(out, spec, *logs)
    checked = read_spec(spec)
    with stages(logs) as stage:
        samples = read_samples(checked, logs, options, stage("Reading"))
        fitted = fit_log(checked, samples, stage)
    remember(fitted, samples, logs, options)
    fitted.model.save(out)
    say(*reading_lines(samples))
    for cause, count in fitted.model.dropped.items():
        if cause != "start":  # every stream loses its first rows
            say(f"  {count:,} dropped by conditioning: {cause}")
    say(*(fitted.stretches.lines()[:1] if fitted.stretches else ()), *signal_lines(checked))
    say(*lag_lines(fitted.model.spec, {lag.name: lag.std for lag in fitted.lags}))
    say(*(f"wild rows of {name}, neither fitted nor scored: {count:,}" for name, count in fitted.rejected.items()))
    say("", *aligned(score_table(fitted.scores)), "")
    say(*aligned(derivative_table(fitted.derivatives + fitted.common)), "")
    say(*(f"warning: {warning}" for warning in fitted.warnings), f"Wrote {out}")
