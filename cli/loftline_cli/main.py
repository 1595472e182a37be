"""The `loftline` command. Each subcommand imports what it needs when it runs, so help appears at once."""

import typer

from loftline_cli.bridge import bridge
from loftline_cli.demo import demo
from loftline_cli.export import export
from loftline_cli.failures import Commands
from loftline_cli.fit import fit
from loftline_cli.inspect_log import inspect
from loftline_cli.remote import delete, download, replay, upload
from loftline_cli.report import report
from loftline_cli.select import select
from loftline_cli.serve import serve

app = typer.Typer(cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def loftline() -> None:
    """Online system identification for adaptive flight control."""


for command in (demo, serve, inspect, select, fit, report, export, replay, upload, download, delete):
    app.command()(command)
app.add_typer(bridge, name="bridge")
