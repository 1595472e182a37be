"""Checks on what a caller passes to `project`. They apply to NumPy and CuPy arrays alike."""

from collections.abc import Sequence
from functools import lru_cache
from math import frexp
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, as_floats
from loftline.dab.plan import Grid, describe
from loftline.errors import InputError
from loftline.spec import Axis
from loftline.spec.grid import resolve_continuity
from loftline.spec.limits import MAX_DEGREE, MAX_SPLINE_INPUTS

Knots = Sequence[ArrayLike | None] | Floats | None
Continuity = int | Sequence[int] | None

# The largest weight is scaled to 2 ** this: sums cannot overflow, and ratios of 1e450 are still told from zero.
_WEIGHT_EXPONENT = 500


def read_grid(shape: tuple[int, ...], knots: Knots, continuity: Continuity) -> Grid:
    rank, odd = divmod(len(shape), 2)
    if (
        odd
        or not 1 <= rank <= MAX_SPLINE_INPUTS
        or 0 in shape
        or not all(2 <= n <= MAX_DEGREE + 1 for n in shape[rank:])
    ):
        raise InputError(
            f"coefficients has shape {shape}; it must be (*cells, *orders) for 1 to {MAX_SPLINE_INPUTS} axes, with "
            f"at least one cell and 2 to {MAX_DEGREE + 1} coefficients along each, such as (8, 8, 4, 4) for a bicubic"
        )
    return _grid(shape, _read_knots(knots, shape[:rank]), _read_continuity(continuity, rank))


def scale_weights(weights: Floats, cells: tuple[int, ...]) -> Floats:
    """Flat, and scaled by a power of two, which changes no ratio."""
    if weights.shape != cells:
        raise InputError(f"weights has shape {weights.shape}; it needs one for each cell: {cells}")
    largest = float(weights.max())
    if not (float(weights.min()) >= 0 and largest < np.inf):
        _refuse_first("weights", weights, ~((weights >= 0) & (weights < np.inf)), "finite and not negative")
    half = 2.0 ** ((_WEIGHT_EXPONENT - frexp(largest)[1]) // 2)  # the whole factor might overflow
    return weights.ravel() * half * half


def refuse_non_finite(coefficients: Floats) -> NoReturn:
    """Name the reason for a result that is not finite."""
    bad = ~(abs(coefficients) < np.inf)
    if bad.any():
        _refuse_first("coefficients", coefficients, bad, "finite")
    raise InputError("the projection overflows: the coefficients are too large, or the knots too uneven")


def _refuse_first(label: str, array: Floats, bad: Any, rule: str) -> NoReturn:
    index = tuple(int(i) for i in np.unravel_index(int(bad.argmax()), array.shape))
    raise InputError(f"{label}{list(index)} is {float(array[index])}; {label} must be {rule}")


@lru_cache(maxsize=8)
def _grid(shape: tuple[int, ...], knots: tuple[tuple[float, ...] | None, ...], asked: tuple[int | None, ...]) -> Grid:
    axes = []
    for k, order in enumerate(shape[len(knots) :]):
        try:
            continuity = resolve_continuity(order - 1, asked[k])
        except InputError as error:
            raise InputError(f"axis {k}: {error}") from None
        axes.append(Axis(k, knots[k] or tuple(range(shape[k] + 1)), order - 1, continuity))
    return describe(tuple(axes))


def _read_knots(knots: Any, cells: tuple[int, ...]) -> tuple[tuple[float, ...] | None, ...]:
    if knots is None:
        return (None,) * len(cells)
    if len(cells) == 1 and _length(knots) > 1 and np.isscalar(knots[0]):
        knots = [knots]
    if _length(knots) != len(cells):
        raise InputError(f"knots must hold one list for each of the {len(cells)} axes, or None for even cells")
    return tuple(None if edges is None else _read_edges(edges, k, cells[k]) for k, edges in enumerate(knots))


def _read_edges(values: ArrayLike, k: int, cells: int) -> tuple[float, ...]:
    edges = as_floats(values, f"knots[{k}]")
    if edges.shape != (cells + 1,):
        raise InputError(f"knots[{k}] has shape {edges.shape}; its {cells} cells need {cells + 1} values")
    if not ((edges[1:] > edges[:-1]).all() and float(edges[-1]) - float(edges[0]) < np.inf):
        raise InputError(f"knots[{k}] is {edges}; knots must be finite and strictly increasing")
    return tuple(edges.tolist())


def _read_continuity(continuity: Any, rank: int) -> tuple[int | None, ...]:
    each = tuple(continuity) if _length(continuity) else (continuity,) * rank
    whole = (r is None or (isinstance(r, int | np.integer) and not isinstance(r, bool)) for r in each)
    if len(each) != rank or not all(whole):
        raise InputError(f"continuity is {continuity!r}; it must be a whole number, or one for each of the {rank} axes")
    return each


def _length(value: object) -> int:
    return len(value) if isinstance(value, Sequence) or (isinstance(value, np.ndarray) and value.ndim) else 0
