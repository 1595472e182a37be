"""From log files to the rows that a model takes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Floats
from loftline.logs.align import GAP_STEPS, SLOWER_SHARE, Series, align
from loftline.logs.binding import Binding, bind, check_names, to_seconds, wanted_units
from loftline.logs.channels import Channel, LogError, Progress
from loftline.logs.clock import split_flights, usual_step
from loftline.logs.formats import open_log
from loftline.logs.options import LogOptions
from loftline.spec import Spec
from loftline.spec.places import about

WANDERING_SHARE = 0.1  # of a column's steps, going back


@dataclass
class Reading:
    """What became of one file's rows."""

    path: Path
    rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by reason
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        reasons = [f"{count:,} left out for {reason}" for reason, count in self.left_out.items() if count]
        return [f"{self.path.name}: {self.rows:,} rows", *(f"  {line}" for line in reasons + self.notes)]


@dataclass(frozen=True)
class Samples:
    x: Floats
    y: Floats
    t: Floats | None  # seconds; it steps back or jumps where another flight starts
    readings: list[Reading]


@dataclass
class _Flight:
    t: Floats | None
    columns: list[Floats]
    usable: np.ndarray


def read_samples(
    spec: Spec,
    paths: Sequence[Path],
    options: LogOptions | None = None,
    progress: Progress = lambda done: None,
    paced: bool = False,
) -> Samples:
    """`paced` says that the caller needs true times, even if the spec does not."""
    options = options or LogOptions()
    check_names(spec, options)
    for index, path in enumerate(paths):
        if any(path.samefile(other) for other in paths[:index]):
            raise LogError(f"{path} is given twice, so held-out rows would also be fitted")
    uses = {
        "the spec's conditioning": spec.needs_time,
        "a time window": options.windowed,
        "replay without --fast": paced,
    }
    time_use = next((use for use, applies in uses.items() if applies), None)
    units = wanted_units(spec)
    flights, readings = [], [Reading(path) for path in paths]
    for index, reading in enumerate(readings):
        with about(reading.path):
            share = lambda done, index=index: progress((index + done) / len(paths))  # noqa: E731
            flights += _read_file(spec, reading, options, units, time_use, share)
    return _joined(flights, len(spec.inputs), readings)


def _read_file(
    spec: Spec, reading: Reading, options: LogOptions, units: list[str | None], time_use: str | None, progress: Progress
) -> list[_Flight]:
    log = open_log(reading.path, options.encoding, options.decimal)
    bindings = bind(spec, log.channels, options, units)
    timed = all(binding.clock for binding in bindings)
    if time_use and not timed:
        raise LogError(f"it has no time column `t`, which {time_use} needs; pick one with --time CHANNEL")
    clocks = list(dict.fromkeys(binding.clock for binding in bindings if binding.clock and timed))
    wanted = list(dict.fromkeys([binding.channel for binding in bindings] + clocks))
    arrays = dict(zip(wanted, log.read(wanted, progress), strict=True))
    reading.notes += [binding.note for binding in bindings if binding.note] + log.notes
    columns = [_values(binding, arrays, bindings, timed) for binding in bindings]
    if len(clocks) == 1 and not options.time and _is_no_clock(clocks[0], arrays[clocks[0]], columns):
        if time_use:
            raise LogError(f"{clocks[0].name!r} does not run like a clock; pick the time with --time CHANNEL")
        reading.notes.append(f"{clocks.pop().name!r} does not run like a clock, so rows keep the file's order")
    cutoff_hz = spec.conditioning.cutoff_hz or 0.0
    times = {clock: to_seconds(clock, arrays[clock], options, bool(time_use), cutoff_hz) for clock in clocks}
    parts = _aligned(bindings, columns, times, len(spec.outputs), reading) if times else [(None, columns)]
    flights = [_screened(t, columns, bindings, options, reading) for t, columns in parts]
    reading.rows = sum(int(flight.usable.sum()) for flight in flights)
    if not reading.rows:
        span = "".join(f"; its times run from {np.nanmin(t):g} to {np.nanmax(t):g} s" for t in list(times.values())[:1])
        reasons = ", ".join(f"{count:,} for {reason}" for reason, count in reading.left_out.items() if count)
        raise LogError(f"no row can be used. Left out: {reasons or 'none'}{span}")
    kept = (flight.t[flight.usable] for flight in flights if flight.t is not None)
    if gaps := sum(np.count_nonzero(np.diff(t) > GAP_STEPS * usual_step(t)) for t in kept):
        reading.notes.append(f"gaps in time, which nothing is interpolated across: {gaps:,}")
    return flights


def _is_no_clock(clock: Channel, t: Floats, columns: list[Floats]) -> bool:
    """A `T` that wanders is a temperature or a thrust. A time that most whole rows share tells none apart."""
    if clock.field == "T" and np.count_nonzero(t[1:] < t[:-1]) > WANDERING_SHARE * len(t):
        return True
    if 2 * np.count_nonzero(t[1:] == t[:-1]) < max(len(t) - 1, 1):
        return False
    return all(np.isnan(values).mean() <= SLOWER_SHARE for values in columns)


def _values(binding: Binding, arrays: dict[Channel, Floats], bindings: list[Binding], timed: bool) -> Floats:
    values = arrays[binding.channel]
    partner = binding.clock if timed and binding.clock else bindings[0].channel
    if len(values) != len(arrays[partner]):
        raise LogError(
            f"{binding.channel.name!r} has {len(values):,} values but {partner.name!r} has {len(arrays[partner]):,}; "
            "a channel of another rate needs a structure with its own time `t`"
        )
    values[~(np.abs(values) <= MAX_MAGNITUDE)] = np.nan
    if np.isnan(values).all():
        raise LogError(f"{binding.channel.name!r} holds no numbers")
    return values if (binding.factor, binding.offset) == (1, 0) else values * binding.factor + binding.offset


def _aligned(
    bindings: list[Binding], columns: list[Floats], times: dict[Channel, Floats], outputs: int, reading: Reading
) -> list[tuple[Floats | None, list[Floats]]]:
    rows: dict[Channel | None, list[np.ndarray | slice]] = {}
    for clock, t in times.items():
        rows[clock], unordered = split_flights(t, reading.left_out)
        if unordered:
            reading.notes.append(f"rows out of order in {clock.name!r}, and sorted: {unordered:,}")
    counts = {clock.name: len(rows[clock]) for clock in times}
    if min(counts.values()) != (flights := max(counts.values())):
        raise LogError(f"its clocks restart at different places, into these numbers of flights: {counts}")
    parts: list[tuple[Floats | None, list[Floats]]] = []
    for flight in range(flights):
        own: dict[Channel | None, Floats] = {clock: t[rows[clock][flight]] for clock, t in times.items()}
        series = [Series(own[b.clock], v[rows[b.clock][flight]]) for b, v in zip(bindings, columns, strict=True)]
        t, values = align(series, outputs, reading.left_out)
        parts.append((t, values))
    if flights > 1:
        reading.notes.append(f"its clock restarts, so it holds {flights:,} flights")
    return parts


def _screened(
    t: Floats | None, columns: list[Floats], bindings: list[Binding], options: LogOptions, reading: Reading
) -> _Flight:
    usable = np.ones(len(columns[0]), np.bool_) if t is None else (t >= options.window[0]) & (t <= options.window[1])
    reading.left_out["lying outside the time window"] += int(np.count_nonzero(~usable))
    for binding, values in zip(bindings, columns, strict=True):
        missing = usable & np.isnan(values)
        reading.left_out[f"no value of {binding.name}"] += int(missing.sum())
        usable &= ~missing
    return _Flight(t, columns, usable)


def _joined(flights: list[_Flight], inputs: int, readings: list[Reading]) -> Samples:
    rows, width = sum(reading.rows for reading in readings), len(flights[0].columns)
    x, y, start = np.empty((rows, inputs)), np.empty((rows, width - inputs)), 0
    for flight in flights:
        end = start + int(flight.usable.sum())
        for target in (*x.T, *y.T):
            target[start:end] = flight.columns.pop(0)[flight.usable]
        start = end
    times = [flight.t[flight.usable] for flight in flights if flight.t is not None]
    return Samples(x, y, np.concatenate(times) if len(times) == len(flights) else None, readings)
