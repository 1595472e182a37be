"""Which messages a spec needs, and what it takes from each."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from loftline.errors import about
from loftline.logs.binding import Wiring
from loftline.logs.channels import Channel, loose
from loftline.logs.flights import FAST_CUTOFFS
from loftline.logs.mavlink import BOOT_CLOCKS, channels_of, message_values
from loftline.logs.options import LogOptions
from loftline.spec import Spec
from loftline_client.bridge.mavlink.dialect import mavlink

CLOCK_MESSAGE = mavlink.MAVLink_attitude_message  # every autopilot can send it, with the time since boot


class Reading(NamedTuple):
    group: str  # the message's name, and its instance if that is not 0
    values: list[float]  # of the group's bindings, converted
    arrival: float  # s, on our own clock
    clock: str | None  # the field that holds the stamp
    stamp: float  # s
    wraps: bool  # whether the stamp is 32 bits of microseconds


class Subscription:
    """Channels are found by a log's rules, among all that MAVLink defines, so a wrong name is refused at once."""

    def __init__(self, spec: Spec, options: LogOptions | None = None) -> None:
        self.wiring = Wiring(spec, options)
        offered = dict(_channels(list(self.wiring.sources.values())))
        with about("MAVLink"):
            self.bindings = self.wiring.bind(list(offered))
        self.kinds = {binding.channel.group: offered[binding.channel] for binding in self.bindings}
        self.groups = {group: [b for b in self.bindings if b.channel.group == group] for group in self.kinds}
        if not any("time_boot_ms" in kind.fieldnames for kind in self.kinds.values()):
            self.kinds[CLOCK_MESSAGE.msgname] = CLOCK_MESSAGE
        self._message_types = {*self.kinds.values(), CLOCK_MESSAGE}
        self.fast_hz = FAST_CUTOFFS * (spec.conditioning.cutoff_hz or math.inf)
        names = [*spec.output_names, *(spec.input_names[column] for column in spec.controls)]
        sources = set().union(*map(self.wiring.feeding, names))
        self.moving = {binding.channel.group for binding in self.bindings if binding.name in sources}

    def read(self, message: Any, arrival: float) -> Reading | None:
        """None for a message that neither feeds the spec nor keeps the clock."""
        if (kind := type(message)) not in self._message_types:
            return None
        numbers = message_values(message)
        group, values = next(iter(numbers)).group, {channel.field: value for channel, value in numbers.items()}
        if group not in self.groups and kind is not CLOCK_MESSAGE:
            return None
        taken = [values[b.channel.field] * b.factor + b.offset for b in self.groups.get(group, ())]
        if (clock := next(filter(values.__contains__, BOOT_CLOCKS), None)) is None:
            return Reading(group, taken, arrival, None, 0.0, False)
        wraps = clock != "time_boot_ms" and message.fieldtypes[message.fieldnames.index(clock)] == "uint32_t"
        return Reading(group, taken, arrival, clock, values[clock] * BOOT_CLOCKS[clock], wraps)


def _channels(names: list[str]) -> Iterator[tuple[Channel, Any]]:
    """Instance 0 of every message, and the other instances that these names ask for."""
    for kind in mavlink.mavlink_map.values():
        instances: dict[int | str, None] = {0: None}
        for name in names if kind.instance_field else ():
            exact = re.match(rf"{kind.msgname}\[(.+?)\]", name, re.IGNORECASE)
            if found := exact or re.match(rf"{loose(kind.msgname)}_(\d+)_", loose(name)):
                instances[int(found[1]) if found[1].isdecimal() else found[1]] = None
        for instance in instances:
            yield from ((channel, kind) for channel in channels_of(kind, instance))
