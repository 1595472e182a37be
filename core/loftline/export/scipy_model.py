"""A Loftline model as SciPy splines. This file needs only NumPy and SciPy.

value[o] = constant[o] + slopes[o] @ (x - centre) + the sum of output o's terms
term     = product(x[multipliers]) * spline(x[inputs])
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import NdBSpline

Array = NDArray[np.float64]


class ScipyTerm(NamedTuple):
    output: int
    multipliers: list[int]  # columns of x
    inputs: list[int]  # the spline's columns of x
    spline: NdBSpline | float  # a number if there are no inputs. Called directly, it gives NaN beyond its knots

    def along_tangents(self, x: Array, by: int | None = None) -> Array:
        """The spline, or its derivative by its axis `by`, continued along its tangent beyond the knots."""
        if isinstance(self.spline, float):
            return np.full(len(x), self.spline)
        at, total = x[:, self.inputs], np.zeros(len(x))
        edge = np.clip(at, [knots[0] for knots in self.spline.t], [knots[-1] for knots in self.spline.t])
        beyond = at - edge
        if by is not None:
            beyond[:, by] = 1.0
        choices = [(1,) if axis == by else (0, 1) if beyond[:, axis].any() else (0,) for axis in range(at.shape[1])]
        for orders in product(*choices):
            total += np.prod(beyond ** np.array(orders), axis=1) * self.spline(edge, nu=orders)
        return total


class ScipyModel(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    version: int
    centre: Array
    constant: Array
    slopes: Array
    terms: list[ScipyTerm]

    def evaluate(self, x: ArrayLike) -> tuple[Array, Array]:
        """Value (..., outputs) and Jacobian (..., outputs, inputs) at x (..., inputs)."""
        points = np.asarray(x, float)
        if points.shape[-1:] != self.centre.shape or not np.isfinite(points).all():
            raise ValueError(f"x must be finite, and its last axis must hold {self.inputs}")
        rows = points.reshape(-1, len(self.inputs))
        value, jacobian = self.constant + (rows - self.centre) @ self.slopes.T, np.tile(self.slopes, (len(rows), 1, 1))
        for term in self.terms:
            factors, spline = rows[:, term.multipliers], term.along_tangents(rows)
            value[:, term.output] += factors.prod(axis=1) * spline
            for axis, column in enumerate(term.inputs):
                jacobian[:, term.output, column] += factors.prod(axis=1) * term.along_tangents(rows, axis)
            for position, column in enumerate(term.multipliers):
                jacobian[:, term.output, column] += np.delete(factors, position, axis=1).prod(axis=1) * spline
        lead = points.shape[:-1]
        return value.reshape(lead + self.constant.shape), jacobian.reshape(lead + self.slopes.shape)


def from_plain(plain: dict[str, Any]) -> ScipyModel:
    """Build a model from lists and numbers."""
    terms = []
    for term in plain["terms"]:
        spline = term["coefficients"]
        if term["inputs"]:
            knots = tuple(np.array(axis) for axis in term["knots"])
            spline = NdBSpline(knots, np.array(spline), tuple(term["degrees"]), extrapolate=False)
        terms.append(ScipyTerm(term["output"], term["multipliers"], term["inputs"], spline))
    centre, constant, slopes = (np.array(plain[key]) for key in ("centre", "constant", "slopes"))
    return ScipyModel(plain["inputs"], plain["outputs"], plain["version"], centre, constant, slopes, terms)
