"""The link between an axis's B-splines and the Bernstein polynomials of its cells."""

import numpy as np

from loftline.arrays import Floats
from loftline.spec import Axis


def knot_vector(axis: Axis) -> Floats:
    """The clamped knot vector, as SciPy and CasADi take it."""
    return np.repeat(axis.knots, [axis.order, *[axis.step] * (axis.cells - 1), axis.order])


def extraction(axis: Axis) -> Floats:
    """E, shaped (cells, order, order): cell k's Bernstein coefficients are E[k] @ c[k * step :][:order].

    Bernstein coefficient j is the spline's blossom at j copies of the cell's upper knot and the rest its lower
    one, which de Boor's recurrence gives for every cell and every j at once.
    """
    degree, edges = axis.degree, np.asarray(axis.knots)
    window = knot_vector(axis)[axis.step * np.arange(axis.cells)[:, None] + np.arange(2 * axis.order)]
    blend = np.tile(np.eye(axis.order), (axis.cells, axis.order, 1, 1))
    for level in range(1, axis.order):
        at = np.where(np.arange(axis.order) >= level, edges[1:, None], edges[:-1, None])
        for k in range(degree, level - 1, -1):
            left, right = window[:, k, None], window[:, k + axis.order - level, None]
            share = ((at - left) / (right - left))[..., None]
            blend[:, :, k] = (1 - share) * blend[:, :, k - 1] + share * blend[:, :, k]
    return np.ascontiguousarray(blend[:, :, degree])
