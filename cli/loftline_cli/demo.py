"""`loftline demo`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from loftline.errors import InputError
from loftline_cli.arguments import can_write


def demo(
    headless: Annotated[bool, typer.Option("--headless", help="Open nothing, and fly as fast as possible.")] = False,
    url: Annotated[str | None, typer.Option(help="Use this running service. The token is LOFTLINE_TOKEN.")] = None,
    seconds: Annotated[int, typer.Option(min=24, max=3600, help="The aileron reverses at half time.")] = 70,
    seed: Annotated[int, typer.Option(min=0, max=10**9, help="Of the manoeuvres and the sensor noise.")] = 0,
    plot: Annotated[Path, typer.Option(dir_okay=False, help="Where to save the plot.")] = Path("loftline-demo.png"),
) -> None:
    """Fly a simulated F-16 on a model that a service learns live, and reverse its aileron in flight."""
    from loftline_client.demo.run import run_demo
    from loftline_service.launch import local_service

    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not can_write(plot):
        raise InputError(f"cannot save the plot as {plot}: --plot takes a .png, .svg or .pdf in a writable folder")
    if url is not None:
        # A new name, since a shared service may hold an earlier flight, whose aileron ended up reversed.
        return run_demo(url, f"f16-demo-{secrets.token_hex(3)}", headless, seconds, seed, plot)
    print("Starting a service.", flush=True)
    with local_service(progress=lambda reason: print(f"  {reason}", flush=True)) as address:
        run_demo(address, "f16", headless, seconds, seed, plot)
