"""The one place where an error becomes a message and an exit status."""

from typing import Any

import typer
from typer.core import TyperGroup

from loftline.errors import LoftlineError
from loftline_cli.terminal import warn


class Commands(TyperGroup):
    """Runs a subcommand. A refusal or a file that cannot be opened is one line; only a bug gives a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as in `loftline inspect LOG | head`, which Typer ends quietly
            raise
        except (LoftlineError, OSError) as error:
            warn(f"error: {' '.join(str(error).splitlines())}")
            raise typer.Exit(1) from error
