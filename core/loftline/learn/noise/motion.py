"""What the inputs' own statistics say: how far each has moved, and whether it has ever moved on its own."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.learn import tuning


class Motion(NamedTuple):
    """Of an output's inputs, scaled to ±1."""

    deviation: Floats
    own: Floats  # the sum of squares that the other inputs cannot explain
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


def motion(moments: Floats, before: Motion, new_samples: float, resolutions: Floats) -> Motion:
    """`before` is from `new_samples` ago. An input moves the output by its noise in `resolutions`."""
    scatter = _centred(moments)[1]
    guard = 1e-9 + 1e-12 * _diagonal(moments)[..., 1:]  # above what centring loses to rounding
    own = 1 / _diagonal(np.linalg.inv(scatter + guard[..., None] * np.eye(scatter.shape[-1])))
    noise = np.minimum(tuning.SENSOR_NOISE, tuning.SEPARABLE_EFFECT * resolutions) ** 2
    lately = own - before.own > np.maximum(new_samples * noise, tuning.LEAST_OWN_MOTION)
    overall = own > np.maximum(moments.item(0) * noise, tuning.LEAST_OWN_MOTION)
    separable = (before.separable | lately | overall) & (own > tuning.LEAST_OWN_SHARE * _diagonal(scatter))
    return Motion(deviations(moments), own, separable)


def explored(moments: Floats, separable: Flags) -> Floats:
    """Bounds on where each input has been. They are wide open for one that has moved on its own."""
    reach = np.maximum(tuning.EXPLORED_DEVIATIONS * deviations(moments), tuning.SENSOR_NOISE)
    reach = np.where(separable, 1e300, reach)
    return np.array([-reach, reach], np.float64) + _centred(moments)[0]
