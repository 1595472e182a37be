"""The evidence for a set of terms, and what one more would add to it.

With Z the whitened columns, each scaled by its prior, C = I + Z Z', and the noise's variance unknown,

    log p(y) = -(n / 2) log(y' C^-1 y) - (1 / 2) log det C + constant.

A further block B with prior variance s adds s B B' to C. The eigenvalues of B' C^-1 B give the gain for every s.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from loftline.arrays import Floats

# Prior variances that are tried for a block, as multiples of the one at which its largest mode equals the noise.
SIGNAL_TO_NOISE = np.geomspace(1e-2, 1e10, 37)
_ROUNDING = 1e-13
LEAST_NOISE = 2e-3  # of the output's deviation: a smaller misfit is worth no term, even in data with no noise


class Gain(NamedTuple):
    nats: float
    variance: float  # the prior's, at which the gain is largest


class Regression:
    """Blocks of whitened columns, by key."""

    def __init__(self, y: Floats, rows: float) -> None:
        """`rows` is how many equal rows the weighted ones are worth."""
        self.y, self.rows, self.variances = y, rows, dict[Hashable, float]()
        self.total = float(y @ y + len(y) * LEAST_NOISE**2 * y.var() + np.finfo(float).tiny)
        self.columns, self.gram, self.moments = np.empty((0, len(y))), np.empty((0, 0)), np.empty(0)
        self._owners: list[Hashable] = []

    def add(self, key: Hashable, columns: Floats, variance: float) -> None:
        cross = self.columns @ columns.T
        self.gram = np.block([[self.gram, cross], [cross.T, columns @ columns.T]])
        self.columns, self.moments = np.vstack([self.columns, columns]), np.r_[self.moments, columns @ self.y]
        self._owners += [key] * len(columns)
        self.variances[key] = variance

    def remove(self, key: Hashable) -> None:
        kept = ~self.owned(key)
        self.columns, self.gram, self.moments = self.columns[kept], self.gram[np.ix_(kept, kept)], self.moments[kept]
        self._owners = [owner for owner in self._owners if owner != key]
        del self.variances[key]

    def owned(self, key: Hashable) -> np.ndarray:
        return np.array([owner == key for owner in self._owners], np.bool_)

    def posterior(self, without: Hashable = None) -> "Posterior":
        deviations = np.sqrt([self.variances[owner] for owner in self._owners])
        return Posterior(self, np.where(self.owned(without), 0.0, deviations))

    def own_gain(self, key: Hashable) -> Gain:
        """What a block adds to the others. Its variance becomes the best one."""
        own = self.owned(key)
        gain = self.posterior(key).gain_from(self.gram[:, own], self.gram[np.ix_(own, own)], self.moments[own])
        self.variances[key] = gain.variance
        return gain


class Posterior:
    """Of a regression's coefficients, in units of these prior deviations."""

    def __init__(self, regression: Regression, deviations: Floats) -> None:
        self._columns, self._y, self._deviations = regression.columns, regression.y, deviations
        self._rows = regression.rows
        precision = regression.gram * np.outer(deviations, deviations) + np.eye(len(deviations))
        self._root = np.linalg.cholesky(precision)
        self._projection = self._through(regression.moments[:, None])[:, 0]
        explained = float(self._projection @ self._projection)
        self.misfit = max(regression.total - explained, _ROUNDING * regression.total)

    @property
    def coefficients(self) -> Floats:
        return np.asarray(self._deviations * solve_triangular(self._root.T, self._projection))

    @property
    def standard_errors(self) -> Floats:
        variances = cho_solve((self._root, True), np.eye(len(self._root))).diagonal() * self.misfit / self._rows
        return np.asarray(self._deviations * np.sqrt(variances))

    def gain(self, columns: Floats) -> Gain:
        return self.gain_from(self._columns @ columns.T, columns @ columns.T, columns @ self._y)

    def gain_from(self, cross: Floats, gram: Floats, moments: Floats) -> Gain:
        shared = self._through(cross)
        sizes, directions = np.linalg.eigh(gram - shared.T @ shared)
        scores = ((moments - shared.T @ self._projection) @ directions) ** 2
        variances = SIGNAL_TO_NOISE / (gram.diagonal().max() + np.finfo(float).tiny ** 0.5)
        ratios = 1 + np.outer(variances, np.maximum(sizes, 0))
        explained = np.minimum(variances * (scores / ratios).sum(axis=1) / self.misfit, 1 - LEAST_NOISE**2)
        nats = -self._rows / 2 * np.log1p(-explained) - np.log(ratios).sum(axis=1) / 2
        return Gain(float(nats.max()), float(variances[nats.argmax()]))

    def scores(self, own: Floats, groups: Floats) -> Floats:
        """For each small group of columns, (groups, columns, rows): the misfit that it would remove beside `own`."""
        flat = groups.reshape(-1, groups.shape[2])
        shared, own_shared = (self._through(self._columns @ columns.T) for columns in (flat, own))
        gram, moments = own @ own.T - own_shared.T @ own_shared, own @ self._y - own_shared.T @ self._projection
        variance = self.gain_from(np.zeros((len(self._root), len(own))), gram, moments).variance
        root = np.linalg.cholesky(variance * gram + (1 + variance * _ROUNDING * np.vdot(own, own)) * np.eye(len(own)))
        further = np.column_stack([own @ flat.T - own_shared.T @ shared, moments])
        further = np.sqrt(variance) * solve_triangular(root, further, lower=True, check_finite=False)
        shared = np.vstack([shared, further[:, :-1]]).T.reshape(*groups.shape[:2], -1)
        left = (groups @ self._y - shared @ np.r_[self._projection, further[:, -1]])[:, :, None]
        whole = groups @ groups.swapaxes(1, 2)
        floor = (whole.max() / SIGNAL_TO_NOISE[-1] + np.finfo(float).tiny ** 0.5) * np.eye(groups.shape[1])
        return np.asarray(
            (left * np.linalg.solve(whole - shared @ shared.swapaxes(1, 2) + floor, left)).sum(axis=(1, 2))
        )

    def _through(self, cross: Floats) -> Floats:
        return np.asarray(
            solve_triangular(self._root, self._deviations[:, None] * cross, lower=True, check_finite=False)
        )
