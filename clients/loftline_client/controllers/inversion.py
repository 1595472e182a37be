"""What the controllers share: the controls u that solve G u = G u0 + (wanted - measured), within their limits."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, as_floats
from loftline.errors import InputError, SpecError
from loftline.results import Health, Measured
from loftline.spec import Spec
from loftline_client.controllers.allocation import allocate
from loftline_client.controllers.effectiveness import Effectiveness
from loftline_client.excitation import Assessed

# An axis that keeps less than this share of its authority is given up, instead of saturating the controls.
DAMPING = 0.05
CENTRING = 0.002  # the weight, beside DAMPING, that brings controls which oppose each other back to neutral
# Of the highest priority. With less, a small error in its row would pass for a way to serve a lower one.
SATURATED_DAMPING = 0.015


class Reply(Assessed, Protocol):
    """What the controllers read from the reply to `link.step` or `link.latest`."""

    value: Floats

    @property
    def x(self) -> Floats: ...


class Inversion:
    """`axes` are the outputs to control. Where the controls saturate, their misses are weighted by `priorities`."""

    def __init__(self, spec: Spec, axes: Sequence[str], filter_hz: float, priorities: ArrayLike) -> None:
        if unknown := [name for name in axes if name not in spec.output_names]:
            raise SpecError(f"there is no output {unknown[0]!r}; the outputs are {', '.join(spec.output_names)}")
        if not spec.controls:
            raise SpecError("a controller needs inputs that are marked control = true")
        self.filter_hz = float(positive(filter_hz, "filter_hz", 1)[0])
        self._priorities = positive(priorities, "priorities", len(axes))
        self._priorities = self._priorities / self._priorities.min()
        self._axis_names, self._axes = axes, [spec.output_names.index(name) for name in axes]
        self._controls, self._entries = list(spec.controls), [spec.inputs[index] for index in spec.controls]
        self._shape = (len(spec.inputs),)
        self._block = np.ix_(self._axes, self._controls)
        self._least, self._most = np.array([c.limits or (c.low, c.high) for c in self._entries]).T
        self._neutral = np.clip([c.neutral for c in self._entries], self._least, self._most)
        self._travel = self._most - self._least
        self._rate_limits = np.array([c.rate_limit or math.inf for c in self._entries])
        self._lags = np.array([0.0 if c.lag == "auto" else c.lag for c in self._entries])
        self._unknown_lags = np.array([c.lag == "auto" for c in self._entries])
        self._dead_times = np.array([c.delay for c in self._entries])
        nominal = np.array(
            [[spec.outputs[axis].nominal.get(c.name, 0.0) for c in self._entries] for axis in self._axes]
        )
        self._belief = Effectiveness(nominal, self._travel)
        self._delays, self._rate_terms = np.zeros(len(self._entries)), np.zeros(nominal.shape)
        self._time = self._step = math.inf

    @property
    def effectiveness(self) -> Floats:
        """The G of the last command, by axis and control."""
        return self._belief.matrix

    def use_timing(self, health: Health) -> None:
        """Take the delays, lags and rate terms of `model.health` or `client.status(name).health`."""
        for column, entry in enumerate(self._entries):
            if (timing := health.timing.get(entry.name)) is None:
                continue
            self._delays[column] = _shrunk(Measured(timing.delay.value - entry.delay, timing.delay.std))
            if timing.lag is not None:
                self._lags[column], self._unknown_lags[column] = timing.lag.value, False
            for row, name in enumerate(self._axis_names):
                self._rate_terms[row, column] = _shrunk(timing.rate_terms.get(name, Measured(0.0, 0.0)))

    def _observe(self, sensors: Floats, reply: Reply, t: float) -> tuple[Floats, Floats]:
        """The sensors and their rates of change, through the two lags that the positions pass through too."""
        if reply.x.shape != self._shape:
            raise InputError(f"the reply's x has shape {reply.x.shape}; it must be one row of the controller's spec")
        signals = np.concatenate([sensors, reply.x[self._controls]])
        if not math.isfinite(signals.sum() + t):
            raise InputError(f"the sensors, positions and t must be finite, not {signals.tolist()} at {t}")
        step, self._time, count = t - self._time, t, len(sensors)
        if step < 0:
            self._smooth, self._slopes, self._step = np.array([signals, signals]), np.zeros(len(signals)), math.inf
        elif step > 0:
            share = -math.expm1(-math.tau * self.filter_hz * step)
            self._smooth[0] += share * (signals - self._smooth[0])
            change = share * (self._smooth[0] - self._smooth[1])
            self._smooth[1] += change
            self._slopes, self._step = change / step, step
        block = self._block
        self._belief.update(reply.jacobian[block], reply.jacobian_std[block], reply.identified[block], self._step)
        self._speeds = self._slopes[count:]
        self._origin = self._smooth[1, count:] - self._delays * self._speeds  # u0: what the sensors have felt so far
        return self._smooth[1, :count], self._slopes[:count]

    def _incremental(self, shortfall: Floats) -> Floats:
        """The G u that makes up a measured shortfall. What the controls' own motion gave will not last."""
        return self.effectiveness @ self._origin + self._rate_terms @ self._speeds + shortfall

    def _solve(self, target: Floats, reply: Reply) -> Floats:
        """Damped least squares, in shares of travel and of authority. It is finite for any effectiveness."""
        positions, belief, travel = reply.x[self._controls], self._belief, self._travel
        working = np.array([index not in reply.unavailable for index in self._controls])
        # A lagged actuator moves at (u - position) / lag, so its rate term acts on u at once.
        kick = self._rate_terms * working / np.where(self._lags > 0, self._lags, math.inf)
        matrix, authority = belief.matrix + kick, np.where(belief.authority > 0, belief.authority, math.inf)
        start = np.where(working, self._origin, positions)
        start += working * (CENTRING / DAMPING) ** 2 * (self._neutral - start)
        missing = (target + kick @ positions - matrix @ start) / authority
        scale = working * travel / authority[:, None]
        scaled = matrix * scale
        # The mean square miss of a move includes the variance of its effect: an unsure control is moved less.
        caution = DAMPING**2 + (belief.variance * scale**2).sum(axis=0)
        command = start + travel * np.linalg.solve(scaled.T @ scaled + np.diag(caution), scaled.T @ missing)
        lower, upper = self._reach(positions)
        if ((command < lower) | (command > upper))[working].any():
            weighted = scaled * self._priorities[:, None]
            rows = np.vstack([weighted, SATURATED_DAMPING * self._priorities.max() * np.eye(len(travel))])
            demand = np.append(weighted @ ((command - start) / travel), np.zeros(len(travel)))
            move = allocate(rows, demand, (lower - start) / travel, (upper - start) / travel)
            command = (start + travel * move).clip(lower, upper)
        return np.where(working, command, self._neutral)

    def _reach(self, positions: Floats) -> tuple[Floats, Floats]:
        """The commands within the limits that each actuator can follow without meeting its rate limit."""
        seconds = self._step + self._dead_times + np.where(self._unknown_lags, math.inf, self._lags)
        reach = self._rate_limits * seconds
        return (positions - reach).clip(self._least, self._most), (positions + reach).clip(self._least, self._most)


def positive(values: ArrayLike, label: str, count: int) -> Floats:
    """One number or `count` of them, as `count`."""
    array = as_floats(values, label).ravel()
    if len(array) not in (1, count) or not ((array > 0) & (array < math.inf)).all():
        several = f", or {count} of them" if count > 1 else ""
        raise InputError(f"{label} is {array.tolist()}; it must be a positive number{several}")
    return np.resize(array, count)


def _shrunk(measured: Measured) -> float:
    """Towards zero, unless it stands clear of its deviation."""
    return measured.value and measured.value / (1 + (measured.std / measured.value) ** 2)
