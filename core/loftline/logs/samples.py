"""From log files to the rows that a model takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from loftline.arrays import Floats
from loftline.errors import about
from loftline.logs.binding import Wiring
from loftline.logs.channels import LogError, Progress
from loftline.logs.flights import Flight, FlightReader, Reading
from loftline.logs.options import LogOptions
from loftline.spec import Spec


@dataclass(frozen=True)
class Samples:
    x: Floats
    y: Floats
    t: Floats | None  # seconds; it steps back or jumps where another flight starts
    readings: list[Reading]
    aliased: dict[int, float] = field(default_factory=dict)  # by input: a logging rate too slow for its motion
    units: dict[str, str] = field(default_factory=dict)  # by source


def read_samples(
    spec: Spec,
    paths: Sequence[Path],
    options: LogOptions | None = None,
    progress: Progress = lambda done: None,
    paced: bool = False,
    units: Mapping[str, str] | None = None,
) -> Samples:
    """`paced` says that the caller needs true times, even if the spec does not. `units` are earlier logs'."""
    wiring = Wiring(spec, options, units)
    reader = FlightReader(spec, wiring, options or LogOptions(), paced)
    for index, path in enumerate(paths):
        if any(path.samefile(other) for other in paths[:index]):
            raise LogError(f"{path} is given twice, so held-out rows would also be fitted")
    flights, readings = [], [Reading(path) for path in paths]

    def advance(index: int, done: float) -> None:
        progress((index + done) / len(paths))

    for index, reading in enumerate(readings):
        with about(reading.path):
            flights += reader.read(reading, partial(advance, index))
    known = {name: unit for name, unit in wiring.units.items() if unit}
    samples = replace(_joined(flights, len(spec.inputs), readings), units=known)
    return _between_updates(spec, samples, flights) if any(flight.stepped for flight in flights) else samples


def _between_updates(spec: Spec, samples: Samples, flights: list[Flight]) -> Samples:
    """Slow channels stand still between updates only if that explains the outputs better than a curve through them."""
    from loftline.logs.lag import compare_versions  # it loads Numba

    stepped, start = samples.x.copy(), 0
    for flight in flights:
        end = start + int(flight.usable.sum())
        for index, values in flight.stepped.items():
            stepped[start:end, index] = values[flight.usable]
        start = end
    columns = sorted({index for flight in flights for index in flight.stepped})
    better, clearly = compare_versions(spec, samples.x, stepped, samples.y, samples.t, columns)
    aliased = {} if clearly else {index: rate for flight in flights for index, rate in flight.aliased.items()}
    how = "steps, which fit the outputs better than a curve" if better else "a curve through their updates"
    samples.readings[-1].notes.append(f"slow channels are taken as {how}")
    return replace(samples, x=stepped if better else samples.x, aliased=aliased)


def _joined(flights: list[Flight], inputs: int, readings: list[Reading]) -> Samples:
    rows, width = sum(reading.rows for reading in readings), len(flights[0].columns)
    x, y, start = np.empty((rows, inputs)), np.empty((rows, width - inputs)), 0
    for flight in flights:
        end = start + int(flight.usable.sum())
        for target in (*x.T, *y.T):
            target[start:end] = flight.columns.pop(0)[flight.usable]
        start = end
    times = [flight.t[flight.usable] for flight in flights if flight.t is not None]
    return Samples(x, y, np.concatenate(times) if len(times) == len(flights) else None, readings)
