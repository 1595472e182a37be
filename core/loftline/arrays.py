"""Array types, and the one check that users' rows pass before any kernel sees them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loftline.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = np.ndarray  # of a structured dtype

# Squares of samples are summed; this keeps those sums far from overflow.
MAX_MAGNITUDE = 1e100
FEW_VALUES = 100  # are checked quicker in plain Python than by two NumPy calls


def as_floats(values: ArrayLike, label: str) -> Floats:
    """A writable, aligned, C-ordered float64 array: any other kind would make Numba compile again."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{label} must be numbers in rows of equal length") from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"{label} must hold only real numbers, not {array.dtype.name}")
    if array.dtype == np.float64 and array.flags.carray:
        return array
    return np.array(array, np.float64, order="C")


def require_finite(rows: Floats, label: str, names: Sequence[str], gaps: bool = False) -> None:
    """Raise an error that names the first row and column that is NaN, infinite or absurdly large.

    With `gaps`, NaN stands for a value that was not measured.
    """
    if rows.size <= FEW_VALUES and math.hypot(*rows.ravel().tolist()) <= MAX_MAGNITUDE:
        return
    if not (rows.max() <= MAX_MAGNITUDE and rows.min() >= -MAX_MAGNITUDE):
        if not len(wrong := np.argwhere(np.abs(rows) > MAX_MAGNITUDE if gaps else ~(np.abs(rows) <= MAX_MAGNITUDE))):
            return
        row, column = wrong[0]
        raise InputError(
            f"{label} is {rows[row, column]} in row {row}, column {column} ({names[column]}); "
            f"values must be finite and within ±{MAX_MAGNITUDE:g}"
        )


def as_rows(values: ArrayLike, label: str, names: Sequence[str], gaps: bool = False) -> Floats:
    """One row or many as a finite (rows, len(names)) array. With one column, a flat list is many rows."""
    array = as_floats(values, label)
    if array.ndim < 2 and (len(names) == 1 or array.size in (0, len(names))):
        array = array.reshape(-1, len(names))
    if array.ndim != 2 or array.shape[1] != len(names):
        raise InputError(f"{label} has shape {array.shape}; it needs {len(names)} columns ({', '.join(names)})")
    require_finite(array, label, names, gaps)
    return array


def shape_points(points: Floats, names: Sequence[str]) -> Floats:
    """Shaped (..., inputs). With one input, a number is a point and a longer flat list is many."""
    if points.ndim and points.shape[-1] == len(names):
        return points
    if points.ndim < 2 and (len(names) == 1 or not points.size):
        return points.reshape(*points.shape, len(names))
    raise InputError(f"x has shape {points.shape}; its last axis needs {len(names)} inputs ({', '.join(names)})")
