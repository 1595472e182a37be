"""What the inputs' own statistics say: how far each has moved, and whether it has ever moved on its own."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats

# Variation below this, in half ranges, is not blown up by whitening.
WHITENING_FLOOR = 0.03
EXPLORED_DEVIATIONS = 5.0
# An input's slope can be told from the others' once its own motion, summed in squared half ranges, exceeds both
# this much and this share of all its motion,
LEAST_OWN_MOTION, LEAST_OWN_SHARE = 0.02, 1e-4
# and has for a while been more than sensor noise: over this many half ranges, or with an effect this many times the
# output's noise.
SENSOR_NOISE, CLEAR_EFFECT = 0.015, 2.0


class Spread(NamedTuple):
    """Of an output's inputs, scaled to ±1."""

    deviation: Floats
    own_motion: Floats  # the sum of squares that the other inputs cannot explain
    separable: Flags


def _centred(moments: Floats) -> tuple[Floats, Floats]:
    """Here and below, leading axes are by output."""
    mean = moments[..., 0, 1:] / _count(moments)
    return mean, moments[..., 1:, 1:] - mean[..., None] * moments[..., :1, 1:]


def _count(moments: Floats) -> float:
    return max(float(moments.item(0)), 1.0)


def _diagonal(matrices: np.ndarray) -> Floats:
    return matrices.diagonal(0, -2, -1)


def deviations(moments: Floats) -> Floats:
    """From sums of products of 1 and the inputs."""
    result: Floats = np.sqrt(np.maximum(_diagonal(_centred(moments)[1]), 0) / _count(moments))
    return result


def spread(moments: Floats, before: Spread, new_samples: float, resolutions: Floats) -> Spread:
    """`before` is from `new_samples` ago. An input moves the output by its noise in `resolutions`."""
    scatter = _centred(moments)[1]
    guard = 1e-9 + 1e-12 * _diagonal(moments)[..., 1:]  # above what centring loses to rounding
    own = 1 / _diagonal(np.linalg.inv(scatter + guard[..., None] * np.eye(scatter.shape[-1])))
    noise = np.minimum(SENSOR_NOISE, CLEAR_EFFECT * resolutions) ** 2
    lately = own - before.own_motion > np.maximum(new_samples * noise, LEAST_OWN_MOTION)
    overall = own > np.maximum(moments.item(0) * noise, LEAST_OWN_MOTION)
    separable = (before.separable | lately | overall) & (own > LEAST_OWN_SHARE * _diagonal(scatter))
    return Spread(deviations(moments), own, separable)


def explored(moments: Floats, separable: Flags) -> Floats:
    """Bounds on where each input has been. They are wide open for one that has moved on its own."""
    reach = np.where(separable, 1e300, np.maximum(EXPLORED_DEVIATIONS * deviations(moments), SENSOR_NOISE))
    return np.array([-reach, reach], np.float64) + _centred(moments)[0]


def whitening(moments: Floats, gains: Floats, neutral: Floats) -> Floats:
    """Maps 1 and the slopes' regressors to 1 and uncorrelated ones. Replay mixes samples with and without the gains."""
    matrix: Floats = np.tile(np.eye(moments.shape[-1]), (len(moments), 1, 1))
    gained = matrix.copy()
    gained[:, 1:, 1:] *= gains[..., None]
    gained[:, 1:, 0] = (1 - gains) * neutral
    mean, scatter = _centred((moments + gained @ moments @ gained.mT) / 2)
    variances, directions = np.linalg.eigh(scatter / _count(moments))
    matrix[:, 1:, 1:] = directions / np.sqrt(np.abs(variances) + WHITENING_FLOOR**2)[:, None] @ directions.mT
    matrix[:, 1:, :1] = -matrix[:, 1:, 1:] @ mean[..., None]
    return matrix
