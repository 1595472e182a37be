"""Rate controllers that invert a Loftline model. They are meant to be copied: see docs/controllers.md.

Both solve G (u - u0) = C_wanted - C0 for the controls u, where G is the model's control effectiveness and C0 is
the moment coefficient with the controls at u0. INDI measures C0 with the gyros. NDI takes it from the model.
"""

import math
from typing import Protocol

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.errors import SpecError
from loftline.spec import SpecSource, read_spec

# An axis that keeps less than this share of its prior authority is given up, instead of saturating the controls.
DAMPING = 0.05
LEAST_PRESSURE = 1e-9  # in any unit: a pitot at rest reads zero, and moments are divided by it


class Reply(Protocol):
    """What the controllers read from the reply to `link.step` or `link.latest`."""

    value: Floats
    jacobian: Floats

    @property
    def x(self) -> Floats: ...
    @property
    def identified(self) -> Flags: ...


class Indi:
    """Incremental nonlinear dynamic inversion, for a spec with a [rigid_body] table and nominal derivatives.

    Rates follow their commands as a first-order lag of `bandwidth` rad/s. `filter_hz` smooths the gyros' derivative.
    """

    def __init__(self, spec: SpecSource, bandwidth: float = 5.0, filter_hz: float = 4.0) -> None:
        spec = read_spec(spec)
        if (body := spec.rigid_body) is None:
            raise SpecError("a rate controller needs the spec's [rigid_body] table")
        self.bandwidth, self.filter_hz = bandwidth, filter_hz
        self._axes = [spec.output_names.index(name) for name in body.outputs]
        self._controls = list(spec.controls)
        self._inertia, self._reference = np.array(body.inertia), np.array(body.reference)
        self._pressure = spec.input_names.index(body.dynamic_pressure)
        self._thrust = np.array(
            [[body.thrust_moments.get(axis) == name for name in spec.input_names] for axis in body.outputs]
        )
        controls = [spec.inputs[index] for index in spec.controls]
        self._least, self._most = np.reshape([c.limits or (c.low, c.high) for c in controls], (-1, 2)).T
        self._prior = np.array([[spec.outputs[axis].nominal.get(c.name, 0.0) for c in controls] for axis in self._axes])
        self._travel = self._most - self._least
        self._authority = np.linalg.norm(self._prior * self._travel, axis=1)
        if not self._authority.all():
            raise SpecError(f"{', '.join(body.outputs)} each need a control's nominal derivative, to fly on at first")
        self._trusted = np.zeros(self._prior.shape, bool)
        self.effectiveness = self._prior
        self._time = math.inf

    def command(self, wanted: Floats, gyros: Floats, reply: Reply, t: float) -> Floats:
        """The controls, in the spec's order, that bring p, q and r to `wanted`."""
        # Once trusted, always trusted: just after a fault the model is unsure, but the prior is plain wrong.
        self._trusted |= reply.identified[self._axes][:, self._controls]
        self.effectiveness = np.where(self._trusted, reply.jacobian[self._axes][:, self._controls], self._prior)
        self._measure(gyros, reply.x[self._controls], t)
        moment_scale = max(reply.x[self._pressure], LEAST_PRESSURE) * self._reference
        positions, missing = self._shortfall(self.bandwidth * (wanted - gyros), gyros, reply, moment_scale)
        return np.clip(positions + self._invert(missing), self._least, self._most)

    def _shortfall(self, acceleration: Floats, gyros: Floats, reply: Reply, scale: Floats) -> tuple[Floats, Floats]:
        """u0, and C_wanted - C0."""
        return self._smooth[1, 3:], self._inertia @ (acceleration - self._acceleration) / scale

    def _measure(self, gyros: Floats, positions: Floats, t: float) -> None:
        """Filter gyros and positions alike, by two lags in series, so that C0 and u0 belong to the same instant."""
        signals, step, self._time = np.concatenate([gyros, positions]), t - self._time, t
        if step < 0:
            self._smooth, self._acceleration = np.array([signals, signals]), np.zeros(3)
        elif step > 0:
            share = -math.expm1(-math.tau * self.filter_hz * step)
            self._smooth[0] += share * (signals - self._smooth[0])
            change = share * (self._smooth[0] - self._smooth[1])
            self._smooth[1] += change
            self._acceleration = change[:3] / step

    def _invert(self, coefficients: Floats) -> Floats:
        """Damped least squares, in shares of travel and of authority. It is finite for any effectiveness."""
        scaled = self.effectiveness * self._travel / self._authority[:, None]
        weights = np.linalg.solve(scaled @ scaled.T + DAMPING**2 * np.eye(3), coefficients / self._authority)
        return np.asarray(self._travel * (scaled.T @ weights))


class Ndi(Indi):
    """Nonlinear dynamic inversion. The prior has no values, so this is INDI until each axis has a trusted control."""

    def _shortfall(self, acceleration: Floats, gyros: Floats, reply: Reply, scale: Floats) -> tuple[Floats, Floats]:
        if not self._trusted.any(axis=1).all():
            return super()._shortfall(acceleration, gyros, reply, scale)
        moment = self._inertia @ acceleration + np.cross(gyros, self._inertia @ gyros) - self._thrust @ reply.x
        return reply.x[self._controls], moment / scale - reply.value[self._axes]
