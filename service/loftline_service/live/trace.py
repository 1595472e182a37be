"""A model's recent history, thinned for drawing: what was measured, and what was being served just before."""

import secrets
import threading
from contextlib import suppress

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Floats
from loftline.conditioning import Conditioner
from loftline.errors import InputError
from loftline.model import Model
from loftline.publish import Version
from loftline.spec import Spec

SPACING = 0.05  # s between points: about two pixels of a 20 s plot
UNTIMED_SPACING = 5  # samples between points, for rows sent without a time
MOST_POINTS = 3600  # three minutes
MOST_BYTES = 1 << 20  # so a wide model keeps fewer points
MOST_POINTS_A_BATCH = 32  # keeps this far cheaper than learning, however far apart the rows are
MOST_LINES = 8  # derivatives of one output: more colours cannot be told apart
SILENCE = 0.5  # s without rows from the followed stream, after which another is followed
REWIND = 1.0  # s: a larger step back in time is a new flight, and a smaller one is jitter


def drawn_derivatives(spec: Spec) -> list[tuple[int, int]]:
    """(output, input) pairs: the controls that each output names, or all its inputs if it names none."""
    chosen = ([k for k in named if k in spec.controls] or named for named in spec.slopes)
    return [(output, k) for output, inputs in enumerate(chosen) for k in inputs[:MOST_LINES]]


class Trace:
    """Follows one stream, since clocks differ between streams. One thread adds; any may read.

    A point is its time, each measured output, and then the columns of `served`.
    """

    timed: bool
    first_sample: int  # the model's count of samples when this flight began
    _last: float  # the newest point's time

    def __init__(self, spec: Spec) -> None:
        self.derivatives = drawn_derivatives(spec)
        self.width = 1 + 2 * len(spec.outputs) + 3 * len(self.derivatives)
        self.capacity = min(MOST_POINTS, MOST_BYTES // (8 * self.width))
        self.position: Floats | None = None  # the newest conditioned row
        self.learnt_arrival: float | None = None  # when the newest batch that was learnt from began to arrive
        self._spec, self._lock = spec, threading.Lock()
        self._places = np.array([output * len(spec.inputs) + k for output, k in self.derivatives], np.int64)
        self._ring = np.empty((self.capacity, self.width))
        self._stream: str | None = None
        self._heard = -np.inf
        self._start_flight(timed=True, first_sample=0)
        self._last = np.inf  # so the first row starts a flight, after whatever the model learnt before it was loaded

    def served(self, version: Version, rows: Floats) -> list[Floats]:
        """Blocks of columns: each output's value; and the drawn derivatives, their deviations, and 1 if identified."""
        found = version.readout(rows)
        matrices: list[np.ndarray] = [found.jacobian, found.jacobian_std, found.identified]
        return [found.value, *(matrix.reshape(len(rows), -1).take(self._places, 1) for matrix in matrices)]

    def add(self, model: Model, x: Floats, y: Floats, t: Floats | None, stream: str, arrived: float) -> None:
        """Call before the model learns these rows, so that what is kept is a prediction and not a fit."""
        if not model.frozen:
            self.learnt_arrival = arrived
        if stream != self._stream:
            if arrived - self._heard < SILENCE:
                return
            self._stream, self._conditioner = stream, Conditioner(self._spec)
        self._heard, timed = arrived, t is not None
        x, y, t = self._conditioner.process(x, y, t)
        if not len(x):
            return
        self.position = x[-1].copy()
        times = (model.samples + np.arange(1.0, len(x) + 1) if t is None else t).tolist()
        if chosen := self._thin(times, timed, model.samples):
            with suppress(InputError):  # the model overflows at a wild row, which is the learner's to deal with
                served = self.served(model.version, x[chosen])
                self._append(np.concatenate([[[times[row]] for row in chosen], y[chosen], *served], axis=1))

    def read(self, flight: str, after: int, most: int) -> tuple[str, int, Floats]:
        """The present flight, a cursor, and up to `most` of its points from the cursor that an earlier call gave."""
        with self._lock:
            start = max(min(after, self._count) if flight == self._flight else 0, self._count - self.capacity)
            end = min(start + most, self._count)
            return self._flight, end, self._ring.take(np.arange(start, end), 0, mode="wrap")

    def _thin(self, times: list[float], timed: bool, samples: int) -> list[int]:
        spacing, chosen = SPACING if timed else UNTIMED_SPACING, list[int]()
        for row, time in enumerate(times):
            if timed != self.timed or time < self._last - REWIND:
                self._start_flight(timed, samples + row)
                chosen.clear()
            if time // spacing > self._last // spacing:
                chosen.append(row)
                self._last = time
        return chosen[:: len(chosen) // (MOST_POINTS_A_BATCH + 1) + 1]

    def _start_flight(self, timed: bool, first_sample: int) -> None:
        with self._lock:
            self._flight, self._count, self._last = secrets.token_hex(4), 0, -2 * MAX_MAGNITUDE
            self.timed, self.first_sample = timed, first_sample

    def _append(self, points: Floats) -> None:
        with self._lock:
            for point in points:
                self._ring[self._count % self.capacity] = point
                self._count += 1
