"""What a log holds: each channel's rate and range."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from loftline.arrays import Floats
from loftline.logs.binding import likely_time_unit, to_seconds
from loftline.logs.channels import Channel, LogError, Progress, clock_unit, find_clock
from loftline.logs.clock import split_flights, usual_step
from loftline.logs.formats import open_log
from loftline.logs.options import LogOptions
from loftline.spec.places import about


@dataclass(frozen=True)
class Summary:
    channel: Channel
    rows: int
    count: int  # of the values that are numbers
    rate: float | None  # Hz
    low: float
    high: float
    usual: tuple[float, float]  # its range without the rare wild value


@dataclass(frozen=True)
class Survey:
    channels: list[Channel]
    summaries: list[Summary]  # of the channels that hold numbers, clocks aside
    options: LogOptions  # as given, with a time unit added if one had to be guessed
    notes: list[str]

    def table(self) -> list[tuple[str, ...]]:
        table = [("channel", "unit", "values", "rate (Hz)", "least", "most")]
        for s in self.summaries:
            rate = f"{s.rate:.4g}" if s.rate else ""
            table.append((s.channel.name, s.channel.unit or "", f"{s.count:,}", rate, f"{s.low:.6g}", f"{s.high:.6g}"))
        return list(table)


def survey(path: Path, options: LogOptions, progress: Progress = lambda done: None) -> Survey:
    with about(path):
        log = open_log(path, options.encoding, options.decimal)
        groups: dict[str, list[Channel]] = {}
        for channel in log.channels:
            groups.setdefault(channel.group, []).append(channel)
        summaries, spans, notes = [], [], []
        for group, members in groups.items():
            clock = find_clock(log.channels, group, options.time)
            members = [channel for channel in members if channel is not clock and not channel.text]
            arrays = log.read([*members, clock] if clock else members, progress) if members else []
            t = None
            if clock and members:
                t = arrays.pop()
                if not (options.time_unit or clock_unit(clock)) and (unit := likely_time_unit(t)) != "s":
                    options = replace(options, time_unit=unit)
                    notes.append(
                        f"{clock.name!r} has no unit. From its step it is taken to count in {unit}: check that"
                    )
                t = to_seconds(clock, t, options, matters=False)
                if len(times := np.concatenate([t[rows] for rows in split_flights(t, Counter())[0]])):
                    spans.append((len(times), times.min(), times.max()))
            summaries += [found for c, v in zip(members, arrays, strict=True) if (found := _summary(c, v, t, options))]
        if not summaries:
            raise LogError("no channel holds numbers" + " in the time window" * options.windowed)
    notes.insert(
        0, "Time runs from {1:.3f} to {2:.3f} s.".format(*max(spans)) if spans else "No time column was found."
    )
    if words := [channel.name for channel in log.channels if channel.text]:
        notes.append(f"These columns hold text: {', '.join(words)}")
    return Survey(log.channels, summaries, options, notes + log.notes)


def _summary(channel: Channel, values: Floats, t: Floats | None, options: LogOptions) -> Summary | None:
    known, step = np.isfinite(values), 0.0
    if t is not None and len(t) == len(values):
        if options.windowed:
            known &= (t >= options.window[0]) & (t <= options.window[1])
        step = usual_step(t[known])
    if not known.any():
        return None
    values = values[known]
    low, lower, upper, high = np.quantile(values, [0, 0.001, 0.999, 1], method="nearest").tolist()
    # An extreme counts as wild when it lies further from the bulk than the bulk is wide.
    width = upper - lower or np.inf
    usual = (low if lower - low <= width else lower, high if high - upper <= width else upper)
    return Summary(channel, len(known), len(values), 1 / step if step else None, low, high, usual)
