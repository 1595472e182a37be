"""`loftline inspect`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from loftline.errors import InputError, about
from loftline.logs.options import LogOptions
from loftline_cli.arguments import check_destination
from loftline_cli.log_options import FORMATS, fit_command, reads_logs
from loftline_cli.terminal import aligned, say, stages

Channels = list[str] | None


@reads_logs(without=("channels", "units"))
def inspect(
    log: Annotated[Path, typer.Argument(help=FORMATS)],
    options: LogOptions,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="SPEC", help="Save the draft here.")] = None,
    inputs: Annotated[Channels, typer.Option("--input", metavar="CHANNEL", help="An input. Repeat it.")] = None,
    outputs: Annotated[Channels, typer.Option("--output", metavar="CHANNEL", help="An output. Repeat it.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Plot the draft's channels and checks here.")] = None,
) -> None:
    """List a log's channels, check its data, and draft a spec."""
    from loftline.logs.draft import draft_spec
    from loftline.logs.fitting import rehearse
    from loftline.logs.samples import read_samples
    from loftline.logs.stretches import find_stretches
    from loftline.logs.survey import survey

    if out:
        check_destination(out)
        if out.exists() or out.suffix.lower() == ".json":
            raise InputError(f"give the draft a new name ending in .toml, not {out}: it never replaces a file")
    if plot:
        check_destination(plot, log, *[out] if out else [])
        if plot.suffix.lower() != ".png":
            raise InputError(f"give the plot a name ending in .png, not {plot}")
    with stages([log]) as stage:
        found = survey(log, options, stage("Reading"))
    say(*aligned(found.table()), "", *found.notes)
    try:
        draft = draft_spec(found, inputs or (), outputs or ())
        with stages([log]) as stage, about("a draft could not be fitted"):
            samples = read_samples(draft.spec, [log], found.options, stage("Checking"))
            stretches = find_stretches(draft.spec, samples, rehearse(draft.spec, samples))
    except InputError as error:
        if out or inputs or outputs or plot:
            raise
        return say(f"No draft: {error}")
    say("", *samples.readings[0].lines(), *(stretches.lines() if stretches else ()))
    if plot:
        from loftline.report.history import overview

        plot.write_bytes(overview(draft.spec, samples, stretches))
        say(f"Wrote {plot}")
    spec, options = out or Path("spec.toml"), found.options
    if stretches and stretches.window and not options.windowed:
        options = replace(options, start=stretches.window[0], end=stretches.window[1])
    say("", "# A draft from the channels' names. Pick others with --input and --output.", *draft.text.splitlines(), "")
    if out:
        out.write_text(draft.text, encoding="utf-8")
    say(
        f"# Wrote {out}. Next:" if out else f"# Save it with --out {spec}. Next:",
        f"# {fit_command(spec, [log], options)}",
    )
