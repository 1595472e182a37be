"""What every log format offers, and how a name finds its channel."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Protocol

from loftline.arrays import Floats
from loftline.errors import InputError

Progress = Callable[[float], None]  # called with the share of the work that is done

_MOST_LISTED = 40  # channels in an error; of a log with more, only
_NEAREST_LISTED = 8  # this many of the nearest names


class LogError(InputError):
    """A log, or an option about it, was refused."""


@dataclass(frozen=True, eq=False)
class Channel:
    field: str
    unit: str | None = None
    group: str = ""  # the topic, message or structure that holds it
    aliases: tuple[str, ...] = ()
    text: bool = False  # a column of words, such as a flight mode
    clock: bool = False  # a column of dates and times, whatever its name

    @property
    def name(self) -> str:
        return f"{self.group}.{self.field}" if self.group else self.field


class Log(Protocol):
    channels: list[Channel]
    notes: list[str]  # what reading left out

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        """A new array for each channel, with NaN where a value is missing."""


def loose(name: str) -> str:
    """A name without its letter case and punctuation: `IMU[0].GyrX` is `imu_0_gyrx`."""
    return re.sub(r"[\s_./\[\]]+|(?<=\w)-", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def matching(channels: Sequence[Channel], name: str) -> list[Channel]:
    """The channels of exactly this name; failing that, those that differ only in case and punctuation."""
    key = loose(name)
    return (
        [channel for channel in channels if channel.name == name]
        or [channel for channel in channels if loose(channel.name) == key]
        or [channel for channel in channels if key in map(loose, channel.aliases)]
    )


def find_channel(channels: Sequence[Channel], name: str, option: str) -> Channel:
    found = matching(channels, name)
    if len(found) == 1:
        return found[0]
    if len({channel.name for channel in found}) == 1:
        raise LogError(f"{len(found)} columns are named {found[0].name!r}; rename all but one")
    if found:
        raise LogError(f"{name!r} could be any of {_listed(found)}; pick one with {option}")
    by_key = {loose(channel.name): channel for channel in channels}
    if len(channels) > _MOST_LISTED:
        nearest = [by_key[key] for key in get_close_matches(loose(name), by_key, n=_NEAREST_LISTED, cutoff=0)]
        known = f"the nearest of its {len(channels)} channels are {_listed(nearest)}; `loftline inspect` lists all"
    else:
        known = f"its channels are {_listed(channels)}"
    raise LogError(f"it has no channel {name!r}; {known}. Pick one with {option}")


def labelled(headings: Sequence[str], units: Sequence[str]) -> list[Channel]:
    """The channels under headings such as `alpha (deg)`. `units` holds those given apart, or empty strings.

    Brackets stay in the name when they hold a number, as in `xyz[0]`, or are all that tells two headings apart.
    """
    headings = [" ".join(unicodedata.normalize("NFKC", heading).split()) for heading in headings]
    matches = [re.fullmatch(r"(.+?) ?[(\[](?!\d+[)\]])(.+)[)\]]", heading) for heading in headings]
    names = Counter(match[1] if match else heading for heading, match in zip(headings, matches, strict=True))
    channels = []
    for heading, match, unit in zip(headings, matches, units, strict=True):
        name, alias = heading, ""
        if match:
            name, alias = (match[1], heading) if names[match[1]] == 1 else (heading, match[1])
            unit = unit if unit.strip("-") else match[2].strip()
        channels.append(Channel(name, unit if unit.strip("-") else None, aliases=(alias,) if alias else ()))
    return channels


def instance_channel(topic: str, instance: int | str, instances: int, field: str, unit: str | None) -> Channel:
    """A field of one instance of a topic: `IMU[1].GyrX`. Without its number, it is found only if it is alone."""
    numbered = f"{topic}[{instance}]"
    group, other = (topic, numbered) if (instance, instances) == (0, 1) else (numbered, topic)
    return Channel(field, unit, group, (f"{other}.{field}",))


def in_group(channel: Channel, group: str, alone: bool) -> Channel:
    """A column of a named table, such as a sheet. If that is the file's only one, the column needs no prefix."""
    if alone:
        return replace(channel, aliases=(*channel.aliases, f"{group}.{channel.field}"))
    return replace(channel, group=group, aliases=(*channel.aliases, channel.field))


def read_by_group(
    channels: Sequence[Channel], read: Callable[[Sequence[Channel]], list[Floats]], progress: Progress
) -> list[Floats]:
    """For formats in which the channels of one group are best read in one pass."""
    arrays: dict[Channel, Floats] = {}
    for group in dict.fromkeys(channel.group for channel in channels):
        members = [channel for channel in channels if channel.group == group]
        arrays.update(zip(members, read(members), strict=True))
        progress(len(arrays) / len(channels))
    return [arrays[channel] for channel in channels]


def _listed(channels: Sequence[Channel]) -> str:
    return ", ".join(repr(channel.name) for channel in channels)
