"""LAPACK, in place and without the GIL, which SciPy's own wrappers would hold for milliseconds."""

import ctypes
from functools import cache, cached_property
from threading import Lock
from typing import Any, Self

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
        self._limited: list[tuple[Any, int]] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        _routine("dpotrf", 5)  # loads SciPy's BLAS, so that the controller finds it
        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def __call__(self) -> Self:
        return self

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:  # the controller's own `limit` would describe each library afresh
                self._limited = [(library, count) for library in self._libraries if (count := library.num_threads) != 1]
                for library, _ in self._limited:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            for library, count in () if self._users else self._limited:
                library.set_num_threads(count)


one_blas_thread = _OneThread()
