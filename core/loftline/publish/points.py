"""Checks on the points that a caller asks about, and on the arrays that it offers for the answer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, as_floats
from loftline.errors import InputError


def as_points(x: ArrayLike, names: Sequence[str]) -> Floats:
    """`x` shaped (..., inputs). With one input, a number is a point and a longer flat list is many."""
    points = as_floats(x, "x")
    if points.ndim and points.shape[-1] == len(names):
        return points
    if points.ndim < 2 and (len(names) == 1 or not points.size):
        return points.reshape(*points.shape, len(names))
    raise InputError(f"x has shape {points.shape}; its last axis needs {len(names)} inputs ({', '.join(names)})")


def require_buffer(array: object, label: str, shape: tuple[int, ...], dtype: type = np.float64) -> None:
    """Results are written in place, so nothing can be converted."""
    if isinstance(array, np.ndarray) and array.shape == shape and array.dtype == dtype and array.flags.carray:
        return
    if not isinstance(array, np.ndarray):
        fault = f"is a {type(array).__name__}"
    elif array.shape != shape or array.dtype != dtype:
        fault = f"is {array.dtype} of shape {array.shape}"
    else:
        fault = "is strided, unaligned or in Fortran order" if array.flags.writeable else "is read-only"
    raise InputError(
        f"out's {label} {fault}; it must be a writable, C-ordered {np.dtype(dtype)} array of shape {shape}"
    )
