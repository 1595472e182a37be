"""Excitation on demand: each control is shaken only while the model is unsure of its effect.

    level = clip(s / tolerance - 1, floor, 1),    s = max over outputs of std · travel / authority

An output's authority is the length of its row of the Jacobian, with each control's entry times its travel.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Flags, Floats, as_floats
from loftline.errors import InputError
from loftline.results import Event
from loftline.spec import SpecSource, read_spec
from loftline_client.multisine import Multisines

BAND = (0.2, 2.2)  # Hz: around a wing's rigid-body modes
CYCLES = 2  # of the band's lowest frequency in a period, unless one is given
# In periods.
RISE, FALL = 0.02, 0.2  # the time constants of a level
AFTER_EVENT = 0.5  # at the full level
NEGLIGIBLE = 0.25  # a derivative that is identified with a larger s than this is known to be next to nothing
RATE_SHARE = 0.5  # of a control's `rate_limit`: the rest is the controller's
LEAST_AUTHORITY = 1e-100  # in any unit: a fresh model has none, and deviations are divided by it


class Assessed(Protocol):
    """What is read from the reply to `link.step` or `link.latest`."""

    jacobian: Floats
    unavailable: tuple[int, ...]

    @property
    def jacobian_std(self) -> Floats: ...
    @property
    def identified(self) -> Flags: ...


class Excitation:
    """Orthogonal multisines for the controls that `limits` names, each within its peak there.

    A control is at rest while the relative deviation of its derivatives is under `tolerance`, and at its peak from
    twice that. `floor` is the least share of the peak, so 1 shakes all the time. `instruments` names the input that
    records each control's signal, which by default is `shake_<control>` if the spec has it.
    """

    def __init__(
        self,
        spec: SpecSource,
        limits: Mapping[str, float],
        band: tuple[float, float] = BAND,
        period: float | None = None,
        tolerance: float = 0.05,
        floor: float = 0.0,
        instruments: Mapping[str, str] | None = None,
        seed: int = 0,
    ) -> None:
        spec = read_spec(spec)
        self._controls, entries = list(spec.controls), [spec.inputs[index] for index in spec.controls]
        self._names, self._width = [entry.name for entry in entries], len(spec.inputs)
        if not limits:
            raise InputError(f"limits must give a peak for at least one of the controls {self._names}")
        for name in (*limits, *(instruments or ())):
            if name not in self._names:
                raise InputError(f"there is no control {name!r} to excite; the controls are {self._names}")
        for name, peak in limits.items():
            if not 0 < peak < math.inf:
                raise InputError(f"the peak of {name!r} is {peak}; it must be positive and finite")
        if not 0 < tolerance < math.inf:
            raise InputError(f"tolerance is {tolerance}; it must be positive and finite")
        if not 0 <= floor <= 1:
            raise InputError(f"floor is {floor}; it must be from 0 to 1")
        marked = {spec.input_names[index]: index for index in spec.instruments}
        if instruments is None:
            instruments = {name: f"shake_{name}" for name in self._names if f"shake_{name}" in marked}
        if unmarked := [name for name in instruments.values() if name not in marked]:
            raise InputError(f"{unmarked[0]!r} must be an input of the spec with instrument = true")
        self._recorded = [self._names.index(name) for name in instruments]
        self._columns = [marked[name] for name in instruments.values()]
        self._shaken = [column for column, name in enumerate(self._names) if name in limits]
        self.period = (CYCLES / band[0] if band[0] else 0.0) if period is None else period
        self._waves = Multisines(len(limits), band, self.period, seed)
        rate_limits = np.array([entries[column].rate_limit or math.inf for column in self._shaken])
        peaks = [limits[self._names[column]] for column in self._shaken]
        self._peaks = np.minimum(peaks, RATE_SHARE * rate_limits / self._waves.fastest)
        self._travel = np.array([np.ptp(entry.limits or (entry.low, entry.high)) for entry in entries])
        self.tolerance, self.floor = tolerance, floor
        self.levels, self.signal = np.zeros((2, len(entries)))  # by control: the share of its peak, and what to add
        self._authority = np.zeros(len(spec.outputs))
        self._time, self._alert_until = math.inf, np.full(len(entries), -math.inf)
        self._last_event: int | None = None

    def step(self, reply: Assessed, t: float, events: Sequence[Event] = ()) -> Floats:
        """What to add to each control's command, in the spec's order. `events` is `link.events`."""
        if not math.isfinite(t):
            raise InputError(f"t is {t}; it must be a finite time in seconds")
        if t < self._time:  # a new flight
            self._alert_until[:] = -math.inf
        step, self._time = max(t - self._time, 0.0), t
        self._notice(events, t)
        wanted = (self._deviations(reply) / self.tolerance - 1).clip(self.floor, 1)
        wanted[t < self._alert_until] = 1
        lags = self.period * np.where(wanted > self.levels, RISE, FALL)
        self.levels = self.levels - np.expm1(-step / lags) * (wanted - self.levels)
        self.levels[[index in reply.unavailable for index in self._controls]] = 0
        self.signal = np.zeros(len(self.levels))
        self.signal[self._shaken] = self.levels[self._shaken] * self._peaks * self._waves(t)
        return self.signal

    def with_instruments(self, x: ArrayLike) -> Floats:
        """A row of inputs with the last signal in its instrument columns. `x` may leave those columns out."""
        x, row = as_floats(x, "x"), np.zeros(self._width)
        others = [column for column in range(self._width) if column not in self._columns]
        if x.shape not in ((self._width,), (len(others),)):
            raise InputError(f"x has shape {x.shape}; it needs {self._width} inputs, or {len(others)} with no signals")
        row[others] = x if len(x) == len(others) else x[others]
        row[self._columns] = self.signal[self._recorded]
        return row

    def _deviations(self, reply: Assessed) -> Floats:
        """Each control's s. The authority is the most that was surely seen, or a dead control would never rest."""
        std = reply.jacobian_std[:, self._controls] * self._travel
        sizes = np.abs(reply.jacobian[:, self._controls]) * self._travel
        self._authority = np.maximum(self._authority, np.linalg.norm((sizes - 2 * std).clip(0), axis=1))
        authority = np.maximum(self._authority, np.linalg.norm(sizes, axis=1))
        shares = std / (authority[:, None] + LEAST_AUTHORITY)
        shares[reply.identified[:, self._controls] & (shares > NEGLIGIBLE)] = 0
        return np.asarray(shares.max(axis=0))

    def _notice(self, events: Sequence[Event], t: float) -> None:
        """Events from before the first step are an earlier flight's."""
        newest = events[-1].number if events else 0
        if self._last_event is not None and newest > self._last_event:
            for event in events:
                if event.number > self._last_event:
                    concerned = [event.control in (None, name) for name in self._names]
                    self._alert_until[concerned] = t + AFTER_EVENT * self.period
        self._last_event = newest
