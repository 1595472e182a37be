"""What a controller could fly on instead of Loftline. Each answers `step` as a link does."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as replace_fields

from loftline.arrays import Flags, Floats
from loftline.conditioning import Conditioner
from loftline.results import Event, Health, InputTiming, Measured
from loftline.spec import Conditioning, Spec
from loftline_client.simulator import FLIGHT_STATE, SURFACES, Aircraft, WindTunnel


@dataclass
class Answer:
    x: Floats
    value: Floats
    jacobian: Floats
    identified: Flags
    jacobian_std: Floats
    unavailable: tuple[int, ...] = ()
    behind: float = 0.0


class TunnelModel:
    """The exact airframe, told of a fault `delay` s late. At 0 it is the truth; at infinity, the best fixed model.

    It knows the sensors' biases and delays too.
    """

    events: tuple[Event, ...] = ()

    def __init__(self, aircraft: Aircraft, delay: float) -> None:
        self._aircraft, self._delay = aircraft, delay
        self._gains, self._last_right = np.ones(3), 0.0
        self._tunnel = WindTunnel(aircraft.airframe)

    def step(self, x: Floats, y: Floats, t: float) -> Answer:
        if t - self._last_right > self._delay or (self._gains == self._aircraft.gains).all():
            self._gains, self._last_right = self._aircraft.gains.copy(), t
        jacobian, state = np.zeros((len(y), len(x))), x[: len(FLIGHT_STATE)] - self._aircraft.bias
        jacobian[:, SURFACES] = self._tunnel.effectiveness(state, self._gains)
        value = self._tunnel.coefficients(state, self._gains)
        return Answer(x, value, jacobian, np.ones(jacobian.shape, bool), np.zeros(jacobian.shape))

    def health(self) -> Health:
        sensors = self._aircraft.sensors
        timing = InputTiming(Measured(sensors.gyros.delay - sensors.surfaces.delay, 0.0), None, {})
        return Health({}, dict.fromkeys(FLIGHT_STATE[SURFACES], timing))


@dataclass(frozen=True)
class RlsTuning:
    """The defaults come from `python -m benchmarks.tune_rls`."""

    cutoff_hz: float = 5.0
    forgetting: float = 0.998
    alarm: float = 5.0  # a residual of this many of its usual deviations resets the covariance
    reset: float = 300.0  # the variance that the constant and the controls' slopes then get
    warm_up: float = 3.0  # s before the controller is given the estimate
    skew: float = 0.0  # s by which the surfaces are held back, to match late gyros
    weighed: bool = False  # whether the controller weighs the estimate by its deviation, or takes it as exact


class LinearRls:
    """Recursive least squares with forgetting and covariance reset, behind Loftline's own conditioning."""

    events: tuple[Event, ...] = ()  # its resets are in `alarms`

    _FIRST_VARIANCE = 1e4  # over the noise's, for slopes on inputs scaled to ±1
    _IDENTIFIED = 1 / 8  # the deviation of a derivative that counts as known, over its size
    _NOISE_MEMORY = 300  # rows
    _QUIET_AFTER_RESET = 0.5  # s

    def __init__(self, spec: Spec, tuning: RlsTuning = RlsTuning()) -> None:
        self.tuning = tuning
        aligned = tuple(replace_fields(entry, delay=tuning.skew * entry.control) for entry in spec.inputs)
        conditioning = Conditioning(cutoff_hz=tuning.cutoff_hz)
        self._conditioner = Conditioner(replace(spec, inputs=aligned, conditioning=conditioning))
        self.alarms: list[float] = []
        inputs = spec.inputs[: len(FLIGHT_STATE)]
        self._scale = np.array([(entry.high - entry.low) / 2 for entry in inputs])
        nominal = [[output.nominal.get(entry.name, 0.0) for entry in inputs] for output in spec.outputs]
        self._weights = np.c_[nominal * self._scale, np.zeros(len(nominal))]
        self._covariances = np.tile(self._FIRST_VARIANCE * np.eye(len(inputs) + 1), (len(nominal), 1, 1))
        self._reset_weights = [*spec.controls, len(inputs)]
        self._variances, self._rows = np.zeros(len(nominal)), 0
        self._armed_from = np.full(len(nominal), tuning.warm_up)

    def step(self, x: Floats, y: Floats, t: float) -> Answer:
        rows, measured, _ = self._conditioner.process(x[None], y[None], np.array([t]))
        if len(rows):
            self._learn(self._regressors(rows[0]), measured[0], t)
        jacobian = np.zeros((len(y), len(x)))
        jacobian[:, : len(self._scale)] = self._weights[:, :-1] / self._scale
        ready, std = t > self.tuning.warm_up, np.zeros(jacobian.shape)
        if self.tuning.weighed:
            variances = self._variances[:, None] * self._covariances.diagonal(0, 1, 2)[:, :-1]
            std[:, : len(self._scale)] = np.sqrt(np.abs(variances)) / self._scale
        identified = ready & (std <= self._IDENTIFIED * np.abs(jacobian))
        return Answer(x, self._weights @ self._regressors(x), jacobian, identified, std if ready else std + np.inf)

    def health(self) -> Health:
        timing = InputTiming(Measured(self.tuning.skew, 0.0), None, {})
        return Health({}, dict.fromkeys(FLIGHT_STATE[SURFACES], timing))

    def _regressors(self, x: Floats) -> Floats:
        return np.append(x[: len(self._scale)] / self._scale, 1.0)

    def _learn(self, regressors: Floats, measured: Floats, t: float) -> None:
        residuals = measured - self._weights @ regressors
        for output in np.flatnonzero((residuals**2 > self.tuning.alarm**2 * self._variances) & (t > self._armed_from)):
            self._covariances[output, self._reset_weights, self._reset_weights] += self.tuning.reset
            self._armed_from[output] = t + self._QUIET_AFTER_RESET
            self.alarms.append(t)
        self._rows += 1
        self._variances += (residuals**2 - self._variances) / min(self._rows, self._NOISE_MEMORY)
        cross_covariance = self._covariances @ regressors
        variance = self.tuning.forgetting + cross_covariance @ regressors
        self._weights += cross_covariance * (residuals / variance)[:, None]
        self._covariances -= cross_covariance[:, :, None] * cross_covariance[:, None, :] / variance[:, None, None]
        may_grow = self._covariances.trace(axis1=1, axis2=2) < self._FIRST_VARIANCE * len(regressors)
        self._covariances[may_grow] /= self.tuning.forgetting
