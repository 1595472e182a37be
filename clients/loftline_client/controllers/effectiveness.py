"""The control effectiveness to fly on, between a prior G0 and the model's estimate G1, whose deviation is s.

    G = G0 + w (G1 - G0),    w = v / (v + s²),    v = s0² + 10 max((G1 - G0)² - 2 s², 0)

The last term widens a prior that the estimate contradicts, so that a reversal is not averaged with the old sign.
Feedback makes a control seem weak, and too small a G destabilises the loop, so a weak and unidentified G1 is first
drawn towards G0 by up to s / 2. A failure scales a control's whole column, so the prior of its unknown entries follows
those that are known.
"""

import math

import numpy as np

from loftline.arrays import Flags, Floats

PRIOR_DEVIATION = 0.25  # s0, as a share of the axis's authority
COLUMN_MISFIT = 0.15  # of the axis's authority: how far an entry may be from its nominal value times a common gain
CHANCE, WIDENING = 2.0, 10.0  # of v. A moment on the wrong sign costs far more than one on a poor size
CAUTION = 0.5  # deviations, for an estimate of no effect
SURE_GAIN = 0.3  # the deviation below which that gain is remembered
CLEAR_CHANGE = 2.5  # deviations of the estimate, beyond which G does not wait
SLOWEST_CHANGE = 0.2  # s: the time constant with which G follows an estimate that has no weight
# Each keeps a divisor from zero: that of an axis with no authority, and that of a repeated time with no lag.
LEAST_VARIANCE, LEAST_SECONDS = 1e-200, 1e-12


class Effectiveness:
    """Matrices are (axes, controls). The prior starts as `nominal`, and is then each entry as last identified."""

    def __init__(self, nominal: Floats, travel: Floats) -> None:
        self.matrix, self._nominal, self._travel = nominal.copy(), nominal, travel
        self._gains, self._offsets = np.ones(len(travel)), np.zeros(nominal.shape)
        self.authority = np.linalg.norm(nominal * travel, axis=1)  # each axis's size when healthy
        self._no_nominal = self.authority == 0
        self.variance = np.zeros(nominal.shape)  # of the choice between prior and estimate
        self.confidence = np.zeros(len(nominal))  # in the model of each axis, from 0 to 1

    def update(self, estimate: Floats, std: Floats, identified: Flags, step: float) -> None:
        """`step` is the seconds since the last update, and infinite at the first."""
        if self._no_nominal.any():
            seen = np.linalg.norm(np.where(np.isfinite(std), estimate, self._offsets) * self._travel, axis=1)
            self.authority = np.where(self._no_nominal, seen, self.authority)
        variance, unit = std**2, (self.authority[:, None] / self._travel) ** 2 + LEAST_VARIANCE
        # Against the prior as it was remembered, since the column's gain would hide part of a contradiction.
        remembered = self._nominal * self._gains + self._offsets
        excess = (estimate - remembered) ** 2 - CHANCE * variance
        scaled = self._nominal * self._column_gains(estimate, variance + COLUMN_MISFIT**2 * unit)
        self._offsets = np.where(identified, estimate - scaled, self._offsets)
        prior, usual = scaled + self._offsets, PRIOR_DEVIATION**2 * unit
        gap = estimate - prior + np.where(identified, 0.0, _caution(estimate, std, remembered))
        widened = usual + WIDENING * excess.clip(0)
        weight = widened / (widened + variance)
        # An unsure estimate may jump from one version to the next, and a sure one must not be kept waiting.
        lag = SLOWEST_CHANGE * (1 - weight) ** 2
        clear = identified | ((estimate - self.matrix) ** 2 > CLEAR_CHANGE**2 * variance)
        share = 1.0 if step == math.inf else np.where(clear, 1.0, step / (step + lag + LEAST_SECONDS))
        self.matrix = self.matrix + share * (prior + weight * gap - self.matrix)
        self.variance = self.variance + share * (weight * (1 - weight) * gap**2 - self.variance)
        self.confidence = (usual / (usual + variance)).min(axis=1)

    def _column_gains(self, estimate: Floats, variance: Floats) -> Floats:
        """Each column of the estimate over its nominal one, by least squares with a prior deviation of 1."""
        weights = self._nominal / variance
        precision = 1 + (weights * self._nominal).sum(axis=0)
        gains = (self._gains + (weights * estimate).sum(axis=0)) / precision
        self._gains = np.where(precision * SURE_GAIN**2 > 1, gains, self._gains)
        return np.asarray(gains)


def _caution(estimate: Floats, std: Floats, prior: Floats) -> Floats:
    size = np.abs(prior)
    weakness = (size - np.abs(estimate)).clip(0) / (size + LEAST_VARIANCE)
    return np.asarray(np.sign(prior) * weakness * CAUTION * np.minimum(std, size))
