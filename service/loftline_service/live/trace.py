"""A model's recent history, thinned for drawing: what was measured, and what was being served just before."""

import secrets
import threading
from collections import deque
from contextlib import suppress

import numpy as np

from loftline import wire
from loftline.arrays import MAX_MAGNITUDE, Floats
from loftline.conditioning import Conditioner
from loftline.errors import InputError
from loftline.model import Model
from loftline.publish import Version
from loftline.spec import Spec
from loftline_service.live.points import Points

SPACING = 0.05  # s between points: about two pixels of a 20 s plot
UNTIMED_SPACING = 5  # samples between points, for rows sent without a time
MOST_POINTS = 3600  # the newest half, a minute and a half, are never thinned
MOST_BYTES = 1 << 20  # so a wide model keeps fewer points
MOST_POINTS_A_BATCH = 32  # keeps this far cheaper than learning, however far apart the rows are
MOST_LINES = 8  # derivatives of one output: more colours cannot be told apart
SILENCE = 0.5  # s without rows from the followed stream, after which another is followed
GAP_SECONDS, GAP_STEPS = 0.5, 5  # a step in time longer than both, the second in earlier steps, is drawn as a gap
MOST_GAPS = 200  # the newest
RECENT_ROWS = 400  # of inputs, one for each point: 20 s in which to see how they have moved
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
    gaps: tuple[tuple[float, float], ...]  # the times on either side of each
    time: float | None  # of the newest row
    _step: float  # between the two newest rows
    _last: float  # the newest point's time

    def __init__(self, spec: Spec) -> None:
        self.derivatives = drawn_derivatives(spec)
        self.width = 1 + 2 * len(spec.outputs) + 3 * len(self.derivatives)
        self.capacity = min(MOST_POINTS, MOST_BYTES // (wire.FLOAT_BYTES * self.width))
        self.position: Floats | None = None  # the newest conditioned row
        self.learnt_arrival: float | None = None  # when the newest batch that was learnt from began to arrive
        self._spec, self._lock = spec, threading.Lock()
        self._places = np.array([output * len(spec.inputs) + k for output, k in self.derivatives], np.int64)
        self._points = Points(self.capacity, self.width)
        self._recent: deque[Floats] = deque(maxlen=RECENT_ROWS)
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
                rows, time_column = x[chosen], [[times[row]] for row in chosen]
                points = np.concatenate([time_column, y[chosen], *self.served(model.version, rows)], axis=1)
                with self._lock:
                    self._points.extend(points)
                    self._recent.extend(rows)

    def read(self, flight: str, after: int, most: int) -> tuple[str, int, Floats]:
        """The present flight, a cursor, and up to `most` of its points from the cursor that an earlier call gave."""
        with self._lock:
            return self._flight, *self._points.read(after if flight == self._flight else 0, most)

    def recent_inputs(self) -> Floats:
        with self._lock:
            rows = list(self._recent)
        return np.reshape(rows, (-1, len(self._spec.inputs)))

    def _thin(self, times: list[float], timed: bool, samples: int) -> list[int]:
        spacing, chosen = SPACING if timed else UNTIMED_SPACING, list[int]()
        for row, time in enumerate(times):
            if timed != self.timed or time < self._last - REWIND:
                self._start_flight(timed, samples + row)
                chosen.clear()
            if self.time is not None and time > self.time:
                if timed and time - self.time > max(GAP_SECONDS, GAP_STEPS * self._step):
                    self.gaps = (*self.gaps, (self.time, time))[-MOST_GAPS:]
                self._step = time - self.time
            self.time = time
            if time // spacing > self._last // spacing:
                chosen.append(row)
                self._last = time
        stride = len(chosen) // (MOST_POINTS_A_BATCH + 1) + 1
        return chosen[::stride]

    def _start_flight(self, timed: bool, first_sample: int) -> None:
        with self._lock:
            self._flight, self._last = secrets.token_hex(4), -2 * MAX_MAGNITUDE
            self.timed, self.first_sample = timed, first_sample
            self.gaps, self.time, self._step = (), None, np.inf
            self._points.clear()
