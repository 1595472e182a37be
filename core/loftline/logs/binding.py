"""Which channel of a log feeds each of a spec's names, and in what unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Floats
from loftline.logs.channels import Channel, LogError, clock_unit, find_channel, find_clock, loose
from loftline.logs.clock import usual_step
from loftline.logs.options import LogOptions
from loftline.logs.units import conversion
from loftline.spec import Input, Output, Spec

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
# Flights are logged faster than once a second, so a clock that steps by 1 or more counts in a smaller unit.
SLOWEST_STEP_S = 0.99
FASTEST_CUTOFF = 2.0  # times the logging rate: four times beyond any use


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
    # A thrust or temperature `T` is not the time.
    free = [c for c in channels if c.field != "T" or options.time or (c not in found and c.unit in (None, *SECONDS))]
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
        bindings.append(
            Binding(entry.name, channel, find_clock(free, channel.group, options.time), factor, offset, note)
        )
    return bindings


def likely_time_unit(t: Floats, cutoff_hz: float = 0.0) -> str:
    """The largest unit in which the log is not absurdly slow, for a flight or for its own filter."""
    step = usual_step(t) * max(1 / SLOWEST_STEP_S, cutoff_hz / FASTEST_CUTOFF)
    return next((unit for unit, seconds in SECONDS.items() if step * seconds < 1), "ns")


def to_seconds(clock: Channel, t: Floats, options: LogOptions, matters: bool, cutoff_hz: float = 0.0) -> Floats:
    t[np.abs(t) > MAX_MAGNITUDE] = np.nan
    unit = options.time_unit or clock_unit(clock)
    if unit is None:
        if matters and (likely := likely_time_unit(t, cutoff_hz)) != "s":
            raise LogError(
                f"{clock.name!r} steps by {usual_step(t):g} and has no unit; give one, such as --time-unit {likely}"
            )
        return t
    try:
        factor = SECONDS.get(unit) or conversion(unit, "s")[0]
    except LogError as error:
        raise LogError(f"{clock.name}: {error}. Give --time-unit s, ms, us or ns") from None
    return t if factor == 1 else t * factor
