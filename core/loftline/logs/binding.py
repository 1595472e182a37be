"""Which channels of a log, or of a live link, feed a spec's names: in what unit, and through what arithmetic."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from loftline.errors import about
from loftline.logs.channels import Channel, LogError, find_channel, loose
from loftline.logs.options import LogOptions
from loftline.logs.time_channel import find_clock
from loftline.logs.units import conversion, unit_in_name
from loftline.spec import Derived, Spec
from loftline.spec.expression import parse_expression


@dataclass(frozen=True)
class Binding:
    """`channel * factor + offset` is the value of `name`, which is the spec's own or one that a formula reads."""

    name: str
    channel: Channel
    clock: Channel | None
    factor: float
    offset: float
    unit: str | None  # after conversion
    measured: bool  # whether it feeds an output
    note: str  # empty when the log's channel is taken as it is


class Wiring:
    """Made once for a spec. `bind` finds its sources among some channels, and `derive` makes columns of their values.

    A source with no unit in the spec takes that of the first channel bound to it, so later logs are converted to it.
    `units` holds those that an earlier wiring took.
    """

    def __init__(self, spec: Spec, options: LogOptions | None = None, units: Mapping[str, str] | None = None) -> None:
        self._spec, self._options = spec, options or LogOptions()
        self._names = spec.input_names + spec.output_names
        gyros = spec.gyro_outputs  # coefficients by name, but rates in the log
        self._stated = {entry.name: entry.unit for entry in spec.inputs}
        self._stated |= {entry.name: "rad/s" if entry.name in gyros else entry.unit for entry in spec.outputs}
        self._defined = {entry.name: entry for entry in spec.channels if entry.name not in self._options.channels}
        self._stated |= {e.name: e.unit for e in spec.channels if e.unit and not self._stated.get(e.name)}
        self._formulas: dict[str, Derived] = {}
        self._feeds: dict[str, set[str]] = {}  # by name: the sources that it is made from
        self.sources: dict[str, str] = {}  # by name: the channel to look for
        for name in self._names:
            self._trace(name)
        self._steps = [
            (entry.name, parse_expression(entry.formula), self._result_conversion(entry))
            for entry in spec.channels
            if entry.name in self._formulas
        ]
        self.units = {name: None if name in self._formulas else self._stated.get(name) for name in self.sources}
        self.units = {name: unit or (units or {}).get(name) for name, unit in self.units.items()}
        self._check_options()

    def feeding(self, name: str) -> set[str]:
        """The sources that an input or output is made from."""
        return self._feeds[name]

    def bind(self, channels: Sequence[Channel]) -> list[Binding]:
        found = {name: find_channel(channels, asked, f"--map {name}=CHANNEL") for name, asked in self.sources.items()}
        self._refuse_shared_channel(found)
        measured = set().union(*map(self.feeding, self._spec.output_names))
        bindings = []
        for name, channel in found.items():
            logged = self._options.units.get(name, channel.unit) or self._unit_in_name(name, channel)
            wanted = self.units[name] = self.units[name] or logged
            try:
                factor, offset = self._conversion(name, logged, wanted)
            except LogError as error:
                raise LogError(f"{name}: {error}. Say what the log holds with --unit {name}=UNIT") from None
            changes = []
            if loose(channel.name) != loose(name) and name not in self._defined:
                changes.append(f"is {channel.name}")
            if (factor, offset) != (1, 0):
                changes.append(f"is converted from {logged} to {wanted}")
            note = f"{name} {' and '.join(changes)}" if changes else ""
            clock = find_clock(channels, channel.group, self._options.time, list(found.values()))
            bindings.append(Binding(name, channel, clock, factor, offset, wanted, name in measured, note))
        return bindings

    def derive(self, values: Mapping[str, Any]) -> list[Any]:
        """Each input and then each output, from the converted arrays or scalars of the sources, by name."""
        known = dict(values)
        for name, expression, (factor, offset) in self._steps:
            known[name] = expression(known) * factor + offset
        return [known[name] for name in self._names]

    def notes(self, bindings: Sequence[Binding]) -> list[str]:
        """Arithmetic does not convert units, so the notes say which it was given."""
        notes = [binding.note for binding in bindings if binding.note]
        for name, expression, _ in self._steps:
            if units := [f"{b.name} in {b.unit}" for b in bindings if b.unit and b.name in expression.names]:
                notes.append(f"{name} is {self._formulas[name].formula}, with {', '.join(units)}")
        return notes

    def _trace(self, name: str) -> set[str]:
        if name in self._feeds:
            return self._feeds[name]
        self._feeds[name] = {name}
        asked = self._options.channels.get(name, name)
        if entry := self._defined.get(name):
            expression = parse_expression(entry.formula)
            if expression.alias and (expression.alias == name or expression.alias not in self._defined):
                asked = expression.alias
            else:
                self._formulas[name] = entry
                self._feeds[name] = set().union(*map(self._trace, expression.names))
        if name in self._feeds[name]:
            self.sources[name] = asked
        return self._feeds[name]

    def _conversion(self, name: str, have: str | None, wanted: str | None) -> tuple[float, float]:
        if not (have and wanted):
            return 1.0, 0.0
        # The unit of a differentiated output may be written for the signal, or for its rate of change.
        rates = [f"{wanted}*s" for entry in self._spec.outputs if entry.name == name and entry.differentiate]
        return conversion(have, wanted, *rates)

    def _unit_in_name(self, name: str, channel: Channel) -> str | None:
        """A name's ending is only a hint, since `gyro_deg` is a rate: one that cannot be converted is passed over."""
        with suppress(LogError):
            self._conversion(name, unit := unit_in_name(channel.field), self.units[name])
            return unit
        return None

    def _result_conversion(self, entry: Derived) -> tuple[float, float]:
        with about(f"channel {entry.name!r}"):
            return self._conversion(entry.name, entry.unit, self._stated.get(entry.name))

    def _refuse_shared_channel(self, found: Mapping[str, Channel]) -> None:
        """Matching is loose, so `p` and `P` may find one channel. Only a map or a formula may read one twice."""
        owners: dict[Channel, str] = {}
        for name in self._names:
            by_own_name = self.sources.get(name) == name and name not in self._defined
            if by_own_name and (owner := owners.setdefault(found[name], name)) != name:
                raise LogError(f"{owner!r} and {name!r} both match {found[name].name!r}; pick with --map NAME=CHANNEL")

    def _check_options(self) -> None:
        if not self.sources:
            raise LogError("the spec's inputs and outputs are all constants, so it reads no channel")
        for option, table in (("--map", self._options.channels), ("--unit", self._options.units)):
            if unknown := [name for name in table if name not in self.sources]:
                raise LogError(
                    f"{option} names {unknown[0]!r}, but the spec's names are {', '.join(self.sources)}. "
                    "For the time column, use --time and --time-unit"
                )
        for name, unit in self._options.units.items():
            if not self.units[name]:
                raise LogError(f'--unit {name}={unit} has nothing to convert to; give it a unit = "..." in the spec')
