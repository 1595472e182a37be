"""`loftline replay`, `upload`, `download` and `delete`: the commands that talk to a running service."""

from pathlib import Path
from typing import Annotated

import typer

from loftline.errors import InputError
from loftline.logs.options import LogOptions
from loftline_cli.arguments import check_destination
from loftline_cli.log_options import Logs, reads_logs
from loftline_cli.service_options import LOCAL_SERVICE, Authorities, Name, SpecFile, Url
from loftline_cli.terminal import reading_lines, say, stages


@reads_logs()
def replay(
    name: Name,
    logs: Logs,
    options: LogOptions,
    url: Url = LOCAL_SERVICE,
    ca: Authorities = None,
    spec: SpecFile = None,
    speed: Annotated[float, typer.Option(help="Seconds of the log a second.")] = 1.0,
    fast: Annotated[bool, typer.Option("--fast", help="As fast as the model learns.")] = False,
) -> None:
    """Stream logs into a running service, at their own pace or flat out."""
    from loftline.logs.samples import read_samples
    from loftline.spec import read_spec
    from loftline_client import Client, connect
    from loftline_client.playback import play

    if not speed > 0:
        raise InputError(f"--speed is {speed}; it must be above 0")
    with Client(url, ca=ca) as client, stages(logs) as stage:
        checked = read_spec(spec) if spec else client.spec(name)
        samples = read_samples(checked, logs, options, stage("Reading"), paced=not fast)
        with connect(url, name, checked, ca=ca) as link:
            play(link, samples.x, samples.y, samples.t, None if fast else speed, stage("Replaying"))
        status = client.status(name)
    say(*reading_lines(samples))
    say(f"Sent {len(samples.x):,} rows. {name} has {status.samples:,} samples, at version {status.version}")


def upload(
    name: Name,
    model: Annotated[Path, typer.Argument(help="A model file.")],
    url: Url = LOCAL_SERVICE,
    ca: Authorities = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a model of this name.")] = False,
) -> None:
    """Put a model file into a running service, where it goes on learning."""
    from loftline_client import Client

    with Client(url, ca=ca) as client:
        status = client.upload(name, model, replace)
    say(f"Uploaded {name}, with {status.samples:,} samples")


def download(
    name: Name,
    model: Annotated[Path, typer.Argument(help="The model file to write.")],
    url: Url = LOCAL_SERVICE,
    ca: Authorities = None,
) -> None:
    """Save a running service's model to a file."""
    from loftline_client import Client

    check_destination(model)
    with Client(url, ca=ca) as client:
        client.download(name, model)
    say(f"Wrote {model}")


def delete(name: Name, url: Url = LOCAL_SERVICE, ca: Authorities = None) -> None:
    """Delete a running service's model, with all that it has learnt."""
    from loftline_client import Client

    with Client(url, ca=ca) as client:
        client.delete(name)
    say(f"Deleted {name}")
