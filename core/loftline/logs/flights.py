"""One log file's flights: the spec's signals in its units and on one clock, and what was left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Flags, Floats
from loftline.logs.align import Aligned, Series, align, updates
from loftline.logs.binding import Binding, Wiring
from loftline.logs.channels import Channel, LogError, Progress
from loftline.logs.checks import MOST_ALIASED, find_gaps, find_rails
from loftline.logs.clock import Rows, split_flights, usual_step
from loftline.logs.formats import open_log
from loftline.logs.options import LogOptions
from loftline.logs.roles import is_inertial
from loftline.logs.time_channel import is_no_clock, to_seconds
from loftline.spec import Spec

FAST_CUTOFFS = 8  # a channel that is updated at this many times the cut-off loses nothing to the filter's band


@dataclass
class Reading:
    """What became of one file's rows."""

    path: Path
    rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by reason
    notes: list[str] = field(default_factory=list)
    gaps: list[tuple[float, float]] = field(default_factory=list)
    rails: dict[str, list[float]] = field(default_factory=dict)  # by source: the values at which it is clipped

    def lines(self) -> list[str]:
        reasons = [f"{count:,} left out for {reason}" for reason, count in self.left_out.items() if count]
        return [f"{self.path.name}: {self.rows:,} rows", *(f"  {line}" for line in reasons + self.notes)]


@dataclass
class Flight:
    t: Floats | None
    columns: list[Floats]
    usable: Flags
    stepped: dict[int, Floats]  # by input: its column if the slow channels that feed it stood still between updates
    aliased: dict[int, float]  # by input: the rate of such a channel, if it moves too fast for that rate


class FlightReader:
    """Reads logs for one spec. Where that gives no unit, later logs are converted to the first one's."""

    def __init__(self, spec: Spec, wiring: Wiring, options: LogOptions, paced: bool) -> None:
        self._spec, self._options, self._wiring = spec, options, wiring
        rates = [entry.name for entry in spec.outputs if entry.differentiate or entry.name in spec.gyro_outputs]
        self._rates = set().union(*map(self._wiring.feeding, rates))  # the sources that are differentiated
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
        for binding, values in zip(bindings, columns, strict=True):
            self._check_rails(binding, values, reading)
        parts = self._aligned(bindings, columns, times, reading) if times else [Aligned(None, columns, {})]
        flights = [self._flight(bindings, part, reading) for part in parts]
        reading.notes[:] = dict.fromkeys(reading.notes)
        reading.rows = sum(int(flight.usable.sum()) for flight in flights)
        if not reading.rows:
            t = next(iter(times.values()), None)
            span = "" if t is None else f"; its times run from {np.nanmin(t):g} to {np.nanmax(t):g} s"
            reasons = ", ".join(f"{count:,} for {reason}" for reason, count in reading.left_out.items() if count)
            raise LogError(f"no row can be used. Left out: {reasons or 'none'}{span}")
        if gaps := reading.gaps:
            start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
            longest = f"the longest is {end - start:.3g} s, from {start:.3f} s"
            reading.notes.append(f"gaps in time, which nothing is interpolated across: {len(gaps):,}; {longest}")
        return flights

    def _check_rails(self, binding: Binding, values: Floats, reading: Reading) -> None:
        """A saturated command is still true, and so may be a plateau in an output that is no known sensor."""
        sensor = binding.name in self._rates or is_inertial(binding.channel)
        if (sensor or binding.measured) and (rails := find_rails(values)):
            levels, share = " and ".join(f"{rail:.6g}" for rail in rails), np.isin(values, rails).mean()
            verb, end = ("is clipped", "") if sensor else ("stays", ". Those are fitted, unless you remove them")
            reading.notes.append(f"{binding.name} {verb} at {levels}, in {share:.1%} of its rows{end}")
            if sensor:
                reading.rails[binding.name] = rails

    def _aligned(
        self, bindings: list[Binding], columns: list[Floats], times: dict[Channel, Floats], reading: Reading
    ) -> Iterator[Aligned]:
        rows: dict[Channel | None, list[Rows]] = {}
        for clock, t in times.items():
            rows[clock], unordered = split_flights(t, reading.left_out)
            if unordered:
                reading.notes.append(f"rows out of order in {clock.name!r}, and sorted: {unordered:,}")
        counts = {clock.name: len(rows[clock]) for clock in times}
        if min(counts.values()) != (flights := max(counts.values())):
            raise LogError(f"its clocks restart at different places, into these numbers of flights: {counts}")
        outputs = [index for index, binding in enumerate(bindings) if binding.measured] or [0]
        fast_hz = FAST_CUTOFFS * (self._spec.conditioning.cutoff_hz or np.inf)
        for flight in range(flights):
            own: dict[Channel | None, Floats] = {clock: t[rows[clock][flight]] for clock, t in times.items()}
            series = [Series(own[b.clock], v[rows[b.clock][flight]]) for b, v in zip(bindings, columns, strict=True)]
            for index, binding in enumerate(bindings):
                if binding.name in self._rates and (held := updates(series[index])):  # a stair has no derivative
                    series[index] = held
                    reading.notes.append(
                        f"{binding.name}: {_pace(1 / usual_step(held.t), True)}, so rows come at that rate"
                    )
            yield align(series, outputs, reading.left_out, fast_hz)
        if flights > 1:
            reading.notes.append(f"its clock restarts, so it holds {flights:,} flights")

    def _flight(self, bindings: list[Binding], part: Aligned, reading: Reading) -> Flight:
        spec, rows = self._spec, len(part.values[0])
        sources = {binding.name: values for binding, values in zip(bindings, part.values, strict=True)}
        columns = [np.broadcast_to(values, rows) for values in self._wiring.derive(sources)]
        usable = np.ones(rows, np.bool_) if part.t is None else self._options.in_window(part.t)
        reading.left_out["lying outside the time window"] += int(np.count_nonzero(~usable))

        def leave_out(reason: str, faulty: Flags) -> None:
            reading.left_out[reason] += int(np.count_nonzero(usable & faulty))
            usable[faulty] = False

        for name, values in zip(spec.input_names + spec.output_names, columns, strict=True):
            leave_out(f"no value of {name}", ~(np.abs(values) <= MAX_MAGNITUDE))
        if part.t is not None:
            reading.gaps += find_gaps(part.t[usable])
        for name, rails in reading.rails.items():
            leave_out(f"a clipped {name}", np.isin(sources[name], rails))
        slow = {bindings[index].name: one for index, one in part.slow.items()}
        for pace, alike in groupby(slow, lambda name: _pace(slow[name].rate, slow[name].held)):
            reading.notes.append(f"{', '.join(alike)}: {pace}")
        stepped = self._wiring.derive(sources | {name: one.stepped for name, one in slow.items()}) if slow else []
        flight = Flight(part.t, columns, usable, {}, {})
        for index, name in enumerate(spec.input_names):
            for source in self._wiring.feeding(name) & slow.keys():
                flight.stepped[index] = np.where(np.isfinite(stepped[index]), stepped[index], columns[index])
                if slow[source].aliased > MOST_ALIASED:
                    flight.aliased[index] = slow[source].rate
        return flight


def _pace(rate: float, held: bool) -> str:
    return f"slow, updated at {rate:.3g} Hz" + (" and held in between" if held else "")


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
