"""A term's basis functions at the pooled rows, each scaled by its prior standard deviation as `fit` has it."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline

from loftline.arrays import Floats
from loftline.basis.extraction import knot_vector
from loftline.optimum.modes import axis_modes
from loftline.optimum.prior import AXIS_VARIANCE
from loftline.spec import Axis, Spec, Term

REMEMBERED_AXES = 96


class Columns:
    """Each result has one row a basis function, and time along its last axis."""

    def __init__(self, spec: Spec, points: Floats) -> None:
        self._points = np.ascontiguousarray(points.swapaxes(1, 2))  # (inputs, points a row, rows)
        self._sizes = [max(abs(entry.low), abs(entry.high)) for entry in spec.inputs]
        self._along = lru_cache(REMEMBERED_AXES)(self._modes)

    def of(self, term: Term) -> Floats:
        return self._product(term.multipliers, [self._along(axis) for axis in term.axes])

    def of_knots(self, term: Term, axis: Axis, places: Floats) -> Floats:
        """What a knot at each place would add, times the smoothest modes of the other axes: (places, modes, rows)."""
        x = self._points[axis.input].clip(axis.knots[0], axis.knots[-1])
        hinges = (np.maximum(x - places[:, None, None], 0) / np.ptp(axis.knots)) ** (axis.continuity + 1)
        others = [self._along(other)[:2] for other in term.axes if other != axis]
        return self._product(term.multipliers, [hinges, *others]).reshape(len(places), -1, x.shape[1])

    def _product(self, multipliers: tuple[int, ...], factors: list[Floats]) -> Floats:
        product = np.full((1, *self._points.shape[1:]), 1 / self._points.shape[1])
        for index in multipliers:
            product *= self._points[index] / self._sizes[index]
        for factor in factors[:-1]:
            product = (product[:, None] * factor).reshape(-1, *factor.shape[1:])
        if not factors:
            return np.asarray(product.sum(axis=1))
        return np.asarray(np.einsum("apr,bpr->abr", product, factors[-1]).reshape(-1, product.shape[2]))

    def _modes(self, axis: Axis) -> Floats:
        modes = axis_modes(axis)
        variances = np.exp(-modes.log_roughness) * np.where(np.arange(axis.size), AXIS_VARIANCE, 1.0)
        spline, x = BSpline(knot_vector(axis), modes.shapes * np.sqrt(variances), axis.degree), self._points[axis.input]
        inside = x.clip(axis.knots[0], axis.knots[-1])
        values = spline(inside)
        if (beyond := x != inside).any():  # along its tangent
            values[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], 1)
        return np.ascontiguousarray(np.moveaxis(values, 2, 0))
