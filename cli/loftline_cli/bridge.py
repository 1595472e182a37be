"""`loftline bridge`."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from loftline.errors import InputError
from loftline_cli.arguments import pairs
from loftline_cli.service_options import LOCAL_SERVICE, Authorities, Name, SpecFile, Url
from loftline_cli.terminal import say, warn

if TYPE_CHECKING:
    from loftline_client.bridge.listener import Listener

bridge = typer.Typer(no_args_is_help=True, help="Connect a simulator or an autopilot over UDP.")

Host = Annotated[str, Option(help="Listen here. Beyond loopback, --allow is needed.")]
Port = Annotated[int, Option(min=0, max=65535)]
Allowed = Annotated[list[str] | None, Option(help="A sender's address or network. May be repeated.")]


@bridge.command()
def udp(
    name: Name,
    spec: SpecFile = None,
    url: Url = LOCAL_SERVICE,
    ca: Authorities = None,
    host: Host = "127.0.0.1",
    port: Port = 8751,
    reply_port: Annotated[int | None, Option(min=1, max=65535, show_default="the sender's own")] = None,
    allow: Allowed = None,
    byte_order: Literal["little", "big"] = "little",
    bits: Annotated[Literal["64", "32"], Option(help="Of every float.")] = "64",
    learn: Annotated[bool, Option(help="With --no-learn, packets hold no outputs and only ask.")] = True,
    commands: Annotated[
        bool, Option("--commands", help="Packets end in a command: 0 for none, 1 freeze, 2 resume, 3 reset.")
    ] = False,
    health: Annotated[
        bool, Option("--health", help="Replies also hold the newest event, its control and gain, and failed actuators.")
    ] = False,
    excite: Annotated[
        list[str] | None,
        Option(metavar="CONTROL=PEAK", help="Replies also hold what to add to each control's command. Repeat it."),
    ] = None,
    excite_band: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="Of --excite, in Hz.")] = (0.2, 2.2),
    keep_within: Annotated[
        int | None, Option(min=0, help="For a simulator that outruns real time: reply once only so many are unlearnt.")
    ] = None,
    layout: Annotated[
        bool, Option("--layout", help="Only print the layout. With --spec, no service is needed.")
    ] = False,
    flightgear: Annotated[bool, Option("--flightgear", help="Only print it as a FlightGear protocol file.")] = False,
) -> None:
    """Learn from packets of floats, and answer each with the model's values and Jacobian."""
    from loftline.spec import read_spec
    from loftline_client import Client, connect
    from loftline_client.bridge import Packets, UdpBridge
    from loftline_client.bridge.layouts import flightgear_protocol, layout_table
    from loftline_client.excitation import Excitation

    with Client(url, ca=ca) as client:
        model_spec = read_spec(spec) if spec else client.spec(name)
        excitation = Excitation(model_spec, _peaks(excite), excite_band) if excite else None
        packets = Packets(model_spec, byte_order, int(bits), learn, commands, health, bool(excite))
        if layout or flightgear:
            return typer.echo(flightgear_protocol(packets) if flightgear else layout_table(packets))
        relay = UdpBridge(
            packets,
            host,
            port,
            reply_port=reply_port,
            senders=allow or (),
            keep_within=keep_within,
            commander=lambda verb: getattr(client, verb)(name),
            excitation=excitation,
            report=warn,
        )
        with closing(relay), connect(url, name, model_spec, ca=ca) as link, _until_signal(relay):
            typer.echo(f"{layout_table(packets)}\n\nListening on UDP {host}:{relay.address[1]} for the model {name}.")
            relay.run(link)


@bridge.command()
def mavlink(
    name: Name,
    spec: SpecFile = None,
    url: Url = LOCAL_SERVICE,
    ca: Authorities = None,
    host: Host = "127.0.0.1",
    port: Port = 14550,
    allow: Allowed = None,
    system: Annotated[
        int | None, Option(min=1, max=255, help="The vehicle's system ID.", show_default="the first heard")
    ] = None,
    rate: Annotated[float, Option(help="Ask for each needed message so many times a second.")] = 50.0,
    listen_only: Annotated[bool, Option("--listen-only", help="Send nothing, not even requests for rates.")] = False,
    channels: Annotated[
        list[str] | None, Option("--map", metavar="NAME=CHANNEL", help="The channel for a name. Repeat it.")
    ] = None,
    units: Annotated[
        list[str] | None, Option("--unit", metavar="NAME=UNIT", help="The unit that the vehicle sends. Repeat it.")
    ] = None,
) -> None:
    """Learn from ArduPilot or PX4 telemetry. Nothing that it sends can move the vehicle."""
    from loftline.logs.options import LogOptions
    from loftline.spec import read_spec
    from loftline_client import Client, connect
    from loftline_client.bridge.mavlink import MavlinkBridge

    with Client(url, ca=ca) as client:
        model_spec = read_spec(spec) if spec else client.spec(name)
    relay = MavlinkBridge(
        model_spec,
        host,
        port,
        options=LogOptions(pairs("--map", channels), pairs("--unit", units)),
        system=system,
        rate=None if listen_only else rate,
        senders=allow or (),
        report=warn,
    )
    with closing(relay), connect(url, name, model_spec, ca=ca) as link, _until_signal(relay):
        say(*relay.subscription.wiring.notes(relay.subscription.bindings))
        say(f"Listening on UDP {host}:{relay.address[1]} for the model {name}.")
        relay.run(link)


def _peaks(items: list[str]) -> dict[str, float]:
    texts = pairs("--excite", items)
    try:
        return {control: float(text) for control, text in texts.items()}
    except ValueError as error:
        raise InputError(f"--excite takes CONTROL=PEAK, with the peak a number, as in da=0.05: {error}") from error


@contextmanager
def _until_signal(relay: "Listener") -> Iterator[None]:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: relay.stop())
    try:
        yield
    finally:
        warn(relay.summary())
