"""How GPU code is compiled."""

from typing import Any, cast

import numpy as np
from numba import cuda

from loftline.jit import Function

FLOAT = np.dtype(np.float64)  # the one spelling that both the compiler and the simulator take for shared arrays


def gpu_kernel(function: Any) -> Any:
    return cuda.jit(function)


def gpu_helper(function: Function) -> Function:
    """A function that kernels call. It may be a CPU helper that calls no other."""
    return cast(Function, cuda.jit(device=True)(getattr(function, "py_func", function)))
