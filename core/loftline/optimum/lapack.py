"""LAPACK, in place and without the GIL, which SciPy's own wrappers would hold for milliseconds."""

import ctypes
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from loftline.arrays import Floats
from loftline.jit import kernel

_ITEM_BYTES = 8
_TILE = 16  # rows and columns mirrored together, so that both stay in cache
# OpenBLAS inverts a triangle of up to 256 rows one column at a time, at a quarter of the speed of its products.
_SMALL_TRIANGLE = 48


@cache
def _routine(name: str, arguments: int) -> Any:
    module = "cython_blas" if name in ("dgemm", "dtrmm") else "cython_lapack"
    address = get_cython_function_address(f"scipy.linalg.{module}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


@lru_cache(maxsize=4096)
def _int(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


_ONE, _MINUS_ONE = (ctypes.byref(ctypes.c_double(value)) for value in (1.0, -1.0))


def _call(name: str, *arguments: Any) -> None:
    """Arguments are Fortran's: flags, addresses and `_int`s."""
    _routine(name, len(arguments))(*arguments)


def _checked(name: str, *arguments: Any) -> None:
    status = ctypes.c_int()
    _call(name, b"L", *arguments, ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError(f"{name} failed with status {status.value}")


def factor(matrix: Floats) -> None:
    """Replace a C-ordered positive definite matrix's upper triangle with its Cholesky factor."""
    _checked("dpotrf", _int(len(matrix)), matrix.ctypes.data, _int(len(matrix)))


def solve_factored(factored: Floats, vector: Floats) -> Floats:
    solution, size = np.array(vector), _int(len(factored))
    _checked("dpotrs", size, _int(1), factored.ctypes.data, size, solution.ctypes.data, size)
    return solution


def invert_factored(factored: Floats) -> None:
    """Replace a factor with the whole inverse of the matrix that it came from."""
    size, start = len(factored), factored.ctypes.data
    _invert_triangle(start, size, size)
    _checked("dlauum", _int(size), start, _int(size))
    _mirror(factored)


def _invert_triangle(start: int, size: int, stride: int) -> None:
    """Each half, and then the block that joins them."""
    if size <= _SMALL_TRIANGLE:
        _checked("dtrtri", b"N", _int(size), start, _int(stride))
        return
    half = size // 16 * 8  # a multiple of 8 rows
    joint, second = start + _ITEM_BYTES * half, start + _ITEM_BYTES * half * (stride + 1)
    _invert_triangle(start, half, stride)
    _invert_triangle(second, size - half, stride)
    shape, step = (_int(size - half), _int(half)), _int(stride)
    _call("dtrmm", b"R", b"L", b"N", b"N", *shape, _MINUS_ONE, start, step, joint, step)
    _call("dtrmm", b"L", b"L", b"N", b"N", *shape, _ONE, second, step, joint, step)


def add_products(matrix: Floats, rows: Floats, factor: float) -> None:
    """matrix += factor * rows.T @ rows, for a C-ordered matrix. Each row must be contiguous."""
    if len(rows):
        stride = max(rows.strides[0] // _ITEM_BYTES, len(matrix))
        size, factors, scale = _int(len(matrix)), (rows.ctypes.data, _int(stride)) * 2, ctypes.c_double(factor)
        shape = size, size, _int(len(rows))
        _call("dgemm", b"N", b"T", *shape, ctypes.byref(scale), *factors, _ONE, matrix.ctypes.data, size)


@kernel
def _mirror(matrix: Floats) -> None:
    size = len(matrix)
    for top in range(0, size, _TILE):
        for row in range(top, size):
            for column in range(top, min(top + _TILE, row)):
                matrix[row, column] = matrix[column, row]
