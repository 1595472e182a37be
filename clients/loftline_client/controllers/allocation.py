"""Control allocation: the u in [lower, upper] that minimises |weights · (effectiveness u - demand)|²."""

import math

import daqp
import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, as_floats
from loftline.errors import InputError

RIDGE = 1e-13  # of the Hessian's trace: among equally good controls, it picks the smallest
WIDEST_RATIO = 30.0  # between two controls' effects, beyond which the weaker may merely have a smaller unit
LEAST_TRAVEL, MOST_TRAVEL = 1e-30, 1e30  # stand in for none and for no bound, so that ratios of travel are finite
# daqp's own tolerances would take the ridge for a singular Hessian.
SETTINGS = {"eps_prox": 0, "zero_tol": 1e-20, "sing_tol": 1e-16, "primal_tol": 1e-10}


def allocate(
    effectiveness: ArrayLike, demand: ArrayLike, lower: ArrayLike, upper: ArrayLike, weights: ArrayLike | None = None
) -> Floats:
    """The controls within the bounds that best meet the demand, each axis's miss multiplied by its weight.

    `effectiveness` is (axes, controls). A bound may be infinite, and equal bounds hold a failed control where it is.
    """
    matrix = as_floats(effectiveness, "effectiveness")
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"effectiveness has shape {matrix.shape}; it needs a row for each axis, a column each control")
    axes, controls = matrix.shape
    demand = _vector(demand, "demand", axes)
    lower, upper = _vector(lower, "lower", controls), _vector(upper, "upper", controls)
    for column, (least, most) in enumerate(zip(lower.tolist(), upper.tolist(), strict=True)):
        if not least <= most or least == math.inf or most == -math.inf:
            raise InputError(f"control {column} has the bounds {least} and {most}, between which no number lies")
    weights = _vector(1.0 if weights is None else weights, "weights", axes)
    for label, values in (("effectiveness", matrix.ravel()), ("demand", demand), ("weights", weights)):
        if not math.isfinite(sum(values.tolist())):
            raise InputError(f"{label} must be finite, and holds {values[np.abs(values).argmax()]}")
    if min(weights.tolist()) < 0:
        raise InputError(f"weights must not be negative, and are {weights.tolist()}")
    matrix = matrix * weights[:, None]
    hessian, pull = matrix.T @ matrix, (weights * demand) @ matrix
    squares = hessian.diagonal().tolist()
    if not max(squares):
        return np.zeros(controls).clip(lower, upper)
    if min(squares) * WIDEST_RATIO**2 > max(squares):
        return np.minimum(np.maximum(_solve(hessian, pull, lower, upper), lower), upper)
    units = _units(hessian.diagonal(), upper - lower)
    scaled = _solve(hessian * units * units[:, None], pull * units, lower / units, upper / units)
    return np.minimum(np.maximum(units * scaled, lower), upper)


def _solve(hessian: Floats, pull: Floats, lower: Floats, upper: Floats) -> Floats:
    scale, count = 1 / hessian.trace(), len(pull)
    hessian *= scale
    hessian.flat[:: count + 1] += RIDGE
    controls, _, flag, _ = daqp.solve(hessian, -scale * pull, np.empty((0, count)), upper, lower, **SETTINGS)
    if flag < 1:
        raise InputError(f"the allocation is too badly scaled to solve (daqp's flag is {flag}); bring its units closer")
    return np.asarray(controls)


def _units(squares: Floats, travel: Floats) -> Floats:
    """Larger for controls that are weak but travel far. One that is only weak stays so, or it would be used."""
    strongest, travel = squares.argmax(), travel.clip(LEAST_TRAVEL, MOST_TRAVEL)
    weakness = np.sqrt(squares[strongest] / np.where(squares > 0, squares, math.inf)) / WIDEST_RATIO
    further = travel / travel[strongest] if travel[strongest] < MOST_TRAVEL else math.inf
    return np.asarray(np.maximum(np.minimum(weakness, further), 1))


def _vector(values: ArrayLike, label: str, count: int) -> Floats:
    array = as_floats(values, label)
    if array.shape == (count,):
        return array
    if array.ndim:
        raise InputError(f"{label} has shape {array.shape}; it needs one number, or {count} to match effectiveness")
    return np.full(count, array)
