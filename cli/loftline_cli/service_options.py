"""The arguments of every command that talks to a running service."""

from pathlib import Path
from typing import Annotated

import typer

LOCAL_SERVICE = "http://127.0.0.1:8750"

Name = Annotated[str, typer.Argument(help="The model's name in the service.")]
Url = Annotated[str, typer.Option("--url", metavar="URL", help="The service. Its token comes from LOFTLINE_TOKEN.")]
Authorities = Annotated[Path | None, typer.Option(help="A PEM file of the authorities to trust.")]

SpecFile = Annotated[Path | None, typer.Option(help="Create the model from this spec if it is absent.")]
