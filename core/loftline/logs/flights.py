"""One log file's flights: the spec's signals in its units and on one clock, and what was left out."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Flags, Floats
from loftline.logs.align import GAP_STEPS, Series, align
from loftline.logs.binding import Binding, Wiring
from loftline.logs.channels import Channel, LogError, Progress
from loftline.logs.clock import Rows, split_flights, usual_step
from loftline.logs.formats import open_log
from loftline.logs.options import LogOptions
from loftline.logs.time_channel import is_no_clock, to_seconds
from loftline.spec import Spec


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


@dataclass
class Flight:
    t: Floats | None
    columns: list[Floats]
    usable: Flags


class FlightReader:
    """Reads logs for one spec. Where that gives no unit, later logs are converted to the first one's."""

    def __init__(self, spec: Spec, options: LogOptions, paced: bool) -> None:
        self._spec, self._options, self._wiring = spec, options, Wiring(spec, options)
        uses = {
            "the spec's conditioning": spec.needs_time,
            "a time window": options.windowed,
            "replay without --fast": paced,
        }
        self._time_use = next((use for use, applies in uses.items() if applies), None)

    def read(self, reading: Reading, progress: Progress) -> list[Flight]:
        spec, options, time_use = self._spec, self._options, self._time_use
        log = open_log(reading.path, options.encoding, options.decimal, list(self._wiring.sources.values()))
        bindings = self._wiring.bind(log.channels)
        timed = all(binding.clock for binding in bindings)
        if time_use and not timed:
            raise LogError(f"it has no time column `t`, which {time_use} needs; pick one with --time CHANNEL")
        clocks = list(dict.fromkeys(binding.clock for binding in bindings if binding.clock and timed))
        wanted = list(dict.fromkeys([binding.channel for binding in bindings] + clocks))
        arrays = dict(zip(wanted, log.read(wanted, progress), strict=True))
        reading.notes += self._wiring.notes(bindings) + log.notes
        columns = [_values(binding, arrays, bindings, timed) for binding in bindings]
        if len(clocks) == 1 and not options.time and is_no_clock(clocks[0], arrays[clocks[0]], columns):
            if time_use:
                raise LogError(f"{clocks[0].name!r} does not run like a clock; pick the time with --time CHANNEL")
            reading.notes.append(f"{clocks.pop().name!r} does not run like a clock, so rows keep the file's order")
        cutoff_hz = spec.conditioning.cutoff_hz or 0.0
        times = {clock: to_seconds(clock, arrays[clock], options, bool(time_use), cutoff_hz) for clock in clocks}
        parts = _aligned(bindings, columns, times, reading) if times else [(None, columns)]
        flights = [self._screened(t, self._derived(bindings, columns), reading) for t, columns in parts]
        reading.rows = sum(int(flight.usable.sum()) for flight in flights)
        if not reading.rows:
            span = "".join(
                f"; its times run from {np.nanmin(t):g} to {np.nanmax(t):g} s" for t in list(times.values())[:1]
            )
            reasons = ", ".join(f"{count:,} for {reason}" for reason, count in reading.left_out.items() if count)
            raise LogError(f"no row can be used. Left out: {reasons or 'none'}{span}")
        kept = (flight.t[flight.usable] for flight in flights if flight.t is not None)
        if gaps := sum(np.count_nonzero(np.diff(t) > GAP_STEPS * usual_step(t)) for t in kept):
            reading.notes.append(f"gaps in time, which nothing is interpolated across: {gaps:,}")
        return flights

    def _derived(self, bindings: list[Binding], columns: list[Floats]) -> list[Floats]:
        found = self._wiring.derive({binding.name: values for binding, values in zip(bindings, columns, strict=True)})
        return [np.broadcast_to(values, len(columns[0])) for values in found]

    def _screened(self, t: Floats | None, columns: list[Floats], reading: Reading) -> Flight:
        usable = np.ones(len(columns[0]), np.bool_) if t is None else self._options.in_window(t)
        reading.left_out["lying outside the time window"] += int(np.count_nonzero(~usable))
        for name, values in zip(self._spec.input_names + self._spec.output_names, columns, strict=True):
            missing = usable & ~(np.abs(values) <= MAX_MAGNITUDE)
            reading.left_out[f"no value of {name}"] += int(missing.sum())
            usable &= ~missing
        return Flight(t, columns, usable)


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
    bindings: list[Binding], columns: list[Floats], times: dict[Channel, Floats], reading: Reading
) -> list[tuple[Floats | None, list[Floats]]]:
    rows: dict[Channel | None, list[Rows]] = {}
    for clock, t in times.items():
        rows[clock], unordered = split_flights(t, reading.left_out)
        if unordered:
            reading.notes.append(f"rows out of order in {clock.name!r}, and sorted: {unordered:,}")
    counts = {clock.name: len(rows[clock]) for clock in times}
    if min(counts.values()) != (flights := max(counts.values())):
        raise LogError(f"its clocks restart at different places, into these numbers of flights: {counts}")
    parts: list[tuple[Floats | None, list[Floats]]] = []
    outputs = [index for index, binding in enumerate(bindings) if binding.measured] or [0]
    for flight in range(flights):
        own: dict[Channel | None, Floats] = {clock: t[rows[clock][flight]] for clock, t in times.items()}
        series = [Series(own[b.clock], v[rows[b.clock][flight]]) for b, v in zip(bindings, columns, strict=True)]
        t, values = align(series, outputs, reading.left_out)
        parts.append((t, values))
    if flights > 1:
        reading.notes.append(f"its clock restarts, so it holds {flights:,} flights")
    return parts
