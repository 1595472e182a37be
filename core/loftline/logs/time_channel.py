"""Which channel of a log is its time, and in what unit."""

import re
from collections.abc import Sequence

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Floats
from loftline.logs.align import is_slower
from loftline.logs.channels import Channel, LogError, find_channel, loose
from loftline.logs.clock import usual_step
from loftline.logs.options import LogOptions
from loftline.logs.units import conversion

# Time columns that are found without being named, with the unit that the name implies. An exact `t` is best, and
# then they are in order.
_CLOCKS = {"time": None, "timestamp": None, "tout": "s", "seconds": "s", "t": None} | {
    f"{stem}{joint}{unit}": unit
    for stem, joint in (("t", "_"), ("time", "_"), ("time", ""), ("timestamp", "_"))
    for unit in ("s", "sec", "ms", "us", "ns")
}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
# Flights are logged faster than once a second, so a clock that steps by 1 or more counts in a smaller unit.
SLOWEST_STEP_S = 0.99
USUAL_STEP_S, FASTEST_STEP_S = 0.01, 5e-5
UNIX_YEARS_S = (1e9, 4e9)  # 2001 to 2096
PX4_STEPS = (1e3, 1e5)  # 1 kHz to 10 Hz in microseconds, and no plausible rate in any other unit
EVIDENT_ROWS = 10_000  # enough to tell a clock's step
FASTEST_CUTOFF = 2.0  # times the logging rate: four times beyond any use
WANDERING_SHARE = 0.1  # of a column's steps, going back: far more than a logger's jitter reorders


def find_clock(
    channels: Sequence[Channel], group: str, asked: str | None, signals: Sequence[Channel] = ()
) -> Channel | None:
    """The time of a group's channels: its own, or else that of the nearest group around it.

    A thrust or temperature `T` is not the time: its unit shows that, or its place among the spec's `signals`.
    """
    channels = [c for c in channels if asked or c.field != "T" or (c not in signals and c.unit in (None, *SECONDS))]
    while True:
        siblings = [channel for channel in channels if channel.group == group]
        exact = [channel for channel in siblings if channel.field == (asked or "t")]
        for name in [asked] if asked else _CLOCKS:
            if found := exact or [channel for channel in siblings if loose(channel.field) == loose(name)]:
                return find_channel(found, found[0].name, "--time CHANNEL")
        if not asked and (found := [c for c in siblings if c not in signals and _might_be_the_clock(c)]):
            return min(found, key=lambda channel: not channel.clock)
        if not group:
            return find_channel(channels, asked, "--time CHANNEL") if asked else None
        group = group.rpartition(".")[0]


def _might_be_the_clock(channel: Channel) -> bool:
    """A column of dates and times, or one like `Elapsed time (s)` or `simulation/sim-time-sec`."""
    named = re.search(r"time(stamp)?([-_ ](s|sec|ms|us|ns))?$", channel.field.lower())
    return channel.clock or bool(named and clock_unit(channel) and not channel.text)


def is_no_clock(clock: Channel, t: Floats, columns: Sequence[Floats]) -> bool:
    """A `T` that wanders is a thrust, and a `loop_time` a duration. A time that most rows share tells none apart."""
    doubtful = clock.field == "T" or not (clock.clock or loose(clock.field) in _CLOCKS)
    if doubtful and np.count_nonzero(t[1:] < t[:-1]) > WANDERING_SHARE * len(t):
        return True
    if 2 * np.count_nonzero(t[1:] == t[:-1]) < max(len(t) - 1, 1):
        return False
    return not any(map(is_slower, columns))


def clock_unit(clock: Channel) -> str | None:
    ending = re.search(r"[-_ ](s|sec|ms|us|ns)$", clock.field.lower())
    return clock.unit or _CLOCKS.get(loose(clock.field)) or (ending[1] if ending else None)


def evident_unit(clock: Channel, t: Floats) -> str | None:
    """The unit of a clock that states none, where convention leaves no doubt: Unix time, or PX4's `timestamp`."""
    middle, step = np.median(t[np.isfinite(t)]) if np.isfinite(t).any() else 0.0, usual_step(t)
    for unit, seconds in SECONDS.items():
        if UNIX_YEARS_S[0] < middle * seconds < UNIX_YEARS_S[1] and FASTEST_STEP_S < step * seconds < SLOWEST_STEP_S:
            return unit
    return "us" if loose(clock.field) == "timestamp" and PX4_STEPS[0] <= step <= PX4_STEPS[1] else None


def likely_time_unit(t: Floats, cutoff_hz: float = 0.0) -> str:
    """Seconds, unless the log would be absurdly slow for a flight or for its filter. Then the likeliest rate's unit."""
    step = usual_step(t)
    slowness = step * max(1 / SLOWEST_STEP_S, cutoff_hz / FASTEST_CUTOFF)
    possible = [unit for unit, seconds in SECONDS.items() if slowness * seconds < 1] or ["ns"]
    return "s" if slowness < 1 else min(possible, key=lambda unit: abs(np.log(step * SECONDS[unit] / USUAL_STEP_S)))


def to_seconds(clock: Channel, t: Floats, options: LogOptions, matters: bool, cutoff_hz: float = 0.0) -> Floats:
    t[np.abs(t) > MAX_MAGNITUDE] = np.nan
    unit = options.time_unit or clock_unit(clock) or evident_unit(clock, t[:EVIDENT_ROWS])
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
