"""Which channel of a log feeds each of a spec's names, and in what unit."""

from collections.abc import Sequence
from dataclasses import dataclass

from loftline.logs.channels import Channel, LogError, find_channel, loose
from loftline.logs.options import LogOptions
from loftline.logs.time_channel import find_clock
from loftline.logs.units import conversion
from loftline.spec import Input, Output, Spec


@dataclass(frozen=True)
class Binding:
    name: str
    channel: Channel
    clock: Channel | None
    factor: float
    offset: float
    note: str  # empty when the log's channel is taken as it is


def check_names(spec: Spec, options: LogOptions) -> None:
    names = spec.input_names + spec.output_names
    for option, table in (("--map", options.channels), ("--unit", options.units)):
        for name in table:
            if name not in names:
                raise LogError(
                    f"{option} names {name!r}, but the spec's names are {', '.join(names)}. "
                    "For the time column, use --time and --time-unit"
                )


def wanted_units(spec: Spec) -> list[str | None]:
    """Of each input, then each output. The rigid body's outputs are coefficients, but their channels are gyros."""
    gyros = spec.rigid_body.outputs if spec.rigid_body else ()
    return [entry.unit for entry in spec.inputs] + ["rad/s" if e.name in gyros else e.unit for e in spec.outputs]


def bind(spec: Spec, channels: Sequence[Channel], options: LogOptions, units: list[str | None]) -> list[Binding]:
    """A binding for each input, then each output. A name without a unit in `units` gets this log's, for later logs."""
    entries: tuple[Input | Output, ...] = (*spec.inputs, *spec.outputs)
    asked = [options.channels.get(entry.name, entry.name) for entry in entries]
    found = [find_channel(channels, a, f"--map {e.name}=CHANNEL") for a, e in zip(asked, entries, strict=True)]
    bindings = []
    for index, (entry, channel) in enumerate(zip(entries, found, strict=True)):
        if asked[first := found.index(channel)] != asked[index]:
            raise LogError(
                f"{asked[first]!r} and {asked[index]!r} both match {channel.name!r}; pick with --map NAME=CHANNEL"
            )
        logged = options.units.get(entry.name, channel.unit)
        wanted = units[index] = units[index] or logged
        if entry.name in options.units and not wanted_units(spec)[index]:
            raise LogError(
                f'--unit {entry.name}={logged} has nothing to convert to; give it a unit = "..." in the spec'
            )
        factor, offset = 1.0, 0.0
        if logged and wanted:
            # The unit of a differentiated output may be written for the signal, or for its rate of change.
            rate = [f"{wanted}*s"] if isinstance(entry, Output) and entry.differentiate else []
            try:
                factor, offset = conversion(logged, wanted, *rate)
            except LogError as error:
                raise LogError(f"{entry.name}: {error}. Say what the log holds with --unit {entry.name}=UNIT") from None
        changes = [f"is {channel.name}"] * (loose(channel.name) != loose(entry.name))
        changes += [f"is converted from {logged} to {wanted}"] * ((factor, offset) != (1, 0))
        note = f"{entry.name} {' and '.join(changes)}" if changes else ""
        clock = find_clock(channels, channel.group, options.time, found)
        bindings.append(Binding(entry.name, channel, clock, factor, offset, note))
    return bindings
