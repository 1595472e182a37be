"""Checks on the points that a caller asks about, and on the arrays that it offers for the answer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, as_floats, shape_points
from loftline.errors import InputError
from loftline.results import Estimate


def as_points(x: ArrayLike, names: Sequence[str]) -> Floats:
    return shape_points(as_floats(x, "x"), names)


def as_buffers(out: object, points: Floats, outputs: int) -> tuple[Floats, Floats]:
    """The value and Jacobian arrays of `out`. They are written in place, so nothing can be converted."""
    pair = (out.value, out.jacobian) if isinstance(out, Estimate) else out
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError("out must be the result of an earlier evaluate, or a (value, jacobian) pair of arrays")
    shape = (*points.shape[:-1], outputs)
    return _as_buffer(pair[0], "value", shape), _as_buffer(pair[1], "jacobian", (*shape, points.shape[-1]))


def _as_buffer(array: object, label: str, shape: tuple[int, ...]) -> Floats:
    if not isinstance(array, np.ndarray):
        fault = f"is a {type(array).__name__}"
    elif array.shape != shape or array.dtype != np.float64:
        fault = f"is {array.dtype} of shape {array.shape}"
    elif not array.flags.carray:
        fault = "is strided, unaligned or in Fortran order" if array.flags.writeable else "is read-only"
    else:
        return np.asarray(array)  # the kernel takes no subclass
    raise InputError(f"out's {label} {fault}; it must be a writable, C-ordered float64 array of shape {shape}")
