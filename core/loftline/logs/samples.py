"""From log files to the rows that a model takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from loftline.arrays import Floats
from loftline.errors import about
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


def read_samples(
    spec: Spec,
    paths: Sequence[Path],
    options: LogOptions | None = None,
    progress: Progress = lambda done: None,
    paced: bool = False,
) -> Samples:
    """`paced` says that the caller needs true times, even if the spec does not."""
    reader = FlightReader(spec, options or LogOptions(), paced)
    for index, path in enumerate(paths):
        if any(path.samefile(other) for other in paths[:index]):
            raise LogError(f"{path} is given twice, so held-out rows would also be fitted")
    flights, readings = [], [Reading(path) for path in paths]

    def advance(index: int, done: float) -> None:
        progress((index + done) / len(paths))

    for index, reading in enumerate(readings):
        with about(reading.path):
            flights += reader.read(reading, partial(advance, index))
    return _joined(flights, len(spec.inputs), readings)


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
