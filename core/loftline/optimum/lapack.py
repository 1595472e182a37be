"""LAPACK, in place and without the GIL, which SciPy's own wrappers would hold for milliseconds."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

from loftline.arrays import Floats
from loftline.jit import kernel

_TILE = 16  # rows and columns mirrored together, so that both stay in cache


@cache
def _routine(name: str, arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _call(name: str, *arguments: int | Floats) -> None:
    status = ctypes.c_int()
    pointers = [ctypes.byref(ctypes.c_int(a)) if isinstance(a, int) else a.ctypes.data for a in arguments]
    _routine(name, len(arguments) + 2)(b"L", *pointers, ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError(f"{name} failed with status {status.value}")


def factor(matrix: Floats) -> None:
    """Replace a C-ordered positive definite matrix's upper triangle with its Cholesky factor."""
    _call("dpotrf", len(matrix), matrix, len(matrix))


def solve_factored(factored: Floats, vector: Floats) -> Floats:
    solution = np.array(vector)
    _call("dpotrs", len(factored), 1, factored, len(factored), solution, len(factored))
    return solution


def invert_factored(factored: Floats) -> None:
    """Replace a factor with the whole inverse of the matrix that it came from."""
    _call("dpotri", len(factored), factored, len(factored))
    _mirror(factored)


@kernel
def _mirror(matrix: Floats) -> None:
    size = len(matrix)
    for top in range(0, size, _TILE):
        for row in range(top, size):
            for column in range(top, min(top + _TILE, row)):
                matrix[row, column] = matrix[column, row]


class _OneThread:
    """Limits BLAS to one thread while anyone is inside: its other threads would spin, and vary the rounding."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0
        self._controller: Any = None
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._controller is None:
                _routine("dpotrf", 5)  # loads SciPy's BLAS, so that the controller finds it
                self._controller = ThreadpoolController().select(user_api="blas")
            if not self._users:
                self._limit = self._controller.limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


one_blas_thread = _OneThread()
