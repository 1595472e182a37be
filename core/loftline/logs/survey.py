"""What a log holds: each channel's rate and range."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.errors import about
from loftline.logs.channels import Channel, Log, LogError, Progress
from loftline.logs.checks import find_rails, hold_time
from loftline.logs.clock import split_flights, usual_step
from loftline.logs.formats import open_log
from loftline.logs.options import LogOptions
from loftline.logs.roles import is_inertial
from loftline.logs.time_channel import clock_unit, evident_unit, find_clock, is_no_clock, likely_time_unit, to_seconds
from loftline.logs.units import unit_in_name

BULK = (0.001, 0.999)  # quantiles of a channel: a logger garbles fewer values than lie beyond them
PROBES = 2000  # values that show whether two channels are one


@dataclass(frozen=True, eq=False)
class Summary:
    channel: Channel
    rows: int
    count: int  # of the values that are numbers
    rate: float | None  # Hz
    low: float
    high: float
    usual: tuple[float, float]  # its range without the rare wild value
    probe: Floats  # some of its values, evenly spread
    faults: list[str]
    formula: str = ""  # for a channel that a draft derives

    @property
    def unit(self) -> str | None:
        if self.channel.unit:
            return self.channel.unit
        hinted = unit_in_name(self.channel.field)
        return None if hinted in ("deg", "rad") and is_inertial(self.channel) else hinted


@dataclass(frozen=True)
class Survey:
    channels: list[Channel]
    summaries: list[Summary]  # of the channels that hold numbers, clocks aside
    options: LogOptions  # as given, with a time unit added if one had to be guessed
    notes: list[str]
    flight_s: float  # how long its longest flight lasts

    def table(self) -> list[tuple[str, ...]]:
        table = [("channel", "unit", "values", "rate (Hz)", "least", "most", "check")]
        for s in self.summaries:
            rate = f"{s.rate:.4g}" if s.rate else ""
            figures = f"{s.count:,}", rate, f"{s.low:.6g}", f"{s.high:.6g}"
            table.append((s.channel.name, s.unit or "", *figures, ", ".join(s.faults)))
        return list(table)


class _Span(NamedTuple):
    """What one clock covers, in seconds."""

    rows: int
    start: float
    end: float
    longest_flight: float


def survey(path: Path, options: LogOptions, progress: Progress = lambda done: None) -> Survey:
    with about(path):
        log = open_log(path, options.encoding, options.decimal)
        summaries, spans, notes = [], [], []
        groups = dict.fromkeys(channel.group for channel in log.channels)

        def advance(number: int, done: float) -> None:
            progress((number + done) / len(groups))

        for number, group in enumerate(groups):
            clock, arrays = _read_group(log, group, options, partial(advance, number))
            t = None
            if clock:
                t = arrays.pop(clock)
                known = options.time_unit or clock_unit(clock) or evident_unit(clock, t)
                if not known and (unit := likely_time_unit(t)) != "s":
                    options = replace(options, time_unit=unit)
                    notes.append(
                        f"{clock.name!r} has no unit. From its step it is taken to count in {unit}: check that"
                    )
                t = to_seconds(clock, t, options, matters=False)
                if span := _span(t):
                    spans.append(span)
            summaries += [
                found for channel, values in arrays.items() if (found := _summary(channel, values, t, options))
            ]
        if not summaries:
            raise LogError("no channel holds numbers" + (" in the time window" if options.windowed else ""))
    span = max(spans, default=None)  # of the clock with the most rows
    notes.insert(0, f"Time runs from {span.start:.3f} to {span.end:.3f} s." if span else "No time column was found.")
    if words := [channel.name for channel in log.channels if channel.text]:
        notes.append(f"These columns hold text: {', '.join(words)}")
    notes += dict.fromkeys(log.notes)
    return Survey(log.channels, summaries, options, notes, span.longest_flight if span else 0.0)


def _span(t: Floats) -> _Span | None:
    flights = [t[rows] for rows in split_flights(t, Counter())[0] if len(t[rows])]
    if not flights:
        return None
    starts, ends = np.array([(flight[0], flight[-1]) for flight in flights]).T
    return _Span(sum(map(len, flights)), starts.min(), ends.max(), (ends - starts).max())


def _read_group(
    log: Log, group: str, options: LogOptions, progress: Progress
) -> tuple[Channel | None, dict[Channel, Floats]]:
    """A group's clock, if `fit` would take it as one, and the values of that and of the group's other channels."""
    clock = find_clock(log.channels, group, options.time)
    members = [c for c in log.channels if c.group == group and c is not clock and not c.text]
    if not members:
        return None, {}
    wanted = [*members, clock] if clock else members
    arrays = dict(zip(wanted, log.read(wanted, progress), strict=True))
    if clock and not options.time and is_no_clock(clock, arrays[clock], [arrays[member] for member in members]):
        return None, {
            channel: arrays[channel] for channel in log.channels if channel.group == group and channel in arrays
        }
    return clock, arrays


def _summary(channel: Channel, values: Floats, t: Floats | None, options: LogOptions) -> Summary | None:
    known, step = np.isfinite(values), 0.0
    if t is not None and len(t) == len(values):
        if options.windowed:
            known &= options.in_window(t)
        step = usual_step(t[known])
    if not known.any():
        return None
    values, faults = values[known], []
    if is_inertial(channel) and (rails := find_rails(values)):
        faults.append(f"clipped in {np.isin(values, rails).mean():.1%}")
    if step and t is not None and (held := hold_time(t[known], values)):
        faults.append(f"held, and updated at {1 / held:.3g} Hz")
    low, lower, upper, high = np.quantile(values, [0, *BULK, 1], method="nearest").tolist()
    # An extreme counts as wild when it lies further from the bulk than the bulk is wide.
    width = upper - lower or np.inf
    usual = (low if lower - low <= width else lower, high if high - upper <= width else upper)
    probe = values[:: -(-len(values) // PROBES)].copy()
    return Summary(channel, len(known), len(values), 1 / step if step else None, low, high, usual, probe, faults)
