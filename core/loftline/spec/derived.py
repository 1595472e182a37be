"""The `[channels]` table: names for arithmetic on a log's channels."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from msgspec.structs import replace

from loftline.errors import SpecError, about
from loftline.spec import limits
from loftline.spec.entries import list_entries
from loftline.spec.expression import parse_expression
from loftline.spec.schema import Derived


def read_channels(section: dict[str, Any] | list[dict[str, Any]]) -> tuple[Derived, ...]:
    if not section:
        return ()
    if isinstance(section, dict):
        section = {name: entry if isinstance(entry, dict) else {"formula": entry} for name, entry in section.items()}
    channels = []
    for entry in list_entries(section, "channel", limits.MAX_CHANNELS):
        with about(f"channel {entry['name']!r}"):
            if type(entry.get("formula")) in (int, float):
                entry = {**entry, "formula": repr(entry["formula"])}
            read = Derived.read(entry)
            channels.append(replace(read, formula=" ".join(read.formula.split())))
            if channels[-1].name == "pi":
                raise SpecError("pi is the number; give the channel another name")
            parse_expression(channels[-1].formula)
    return _in_order_of_use(channels)


def _in_order_of_use(channels: Sequence[Derived]) -> tuple[Derived, ...]:
    """Each after those that it names, whatever order they were written in. Its own name means the log's channel."""
    by_name = {entry.name: entry for entry in sorted(channels, key=lambda entry: entry.name)}
    needs = {
        name: [other for other in parse_expression(entry.formula).names if other in by_name and other != name]
        for name, entry in by_name.items()
    }
    try:
        return tuple(by_name[name] for name in TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise SpecError(f"channels are defined in a circle: {' -> '.join(error.args[1])}") from None
