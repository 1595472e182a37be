"""Brute-force distance kernels over landmarks.

Landmarks are the columns of a float32 (inputs, capacity) array, so that each scan runs in SIMD lanes.
"""

import numpy as np
from numpy.typing import NDArray

from loftline.arrays import Floats, Ints
from loftline.jit import allocating_kernel, inline, kernel

Singles = NDArray[np.float32]

INDEX_BITS = (1 << 32) - 1


@kernel
def measure(columns: Singles, count: int, point: Singles, squares: Singles) -> None:
    """Squared distances from `point` to the first `count` columns."""
    for i in range(count):
        squares[i] = 0
    for j in range(len(point)):
        coordinate = point[j]
        for i in range(count):
            step = columns[j, i] - coordinate
            squares[i] += step * step


@inline
def _ranked(square: float, index: int) -> int:
    """One integer that sorts by distance and then by index. A minimum is vectorised for integers, not for floats."""
    return (np.int64(np.float32(square).view(np.int32)) << 32) | index  # type: ignore[return-value]


@kernel
def smallest(squares: Singles, count: int) -> int:
    """Which of the first `count` squared distances is least."""
    least = _ranked(np.inf, 0)
    for i in range(count):
        least = min(least, _ranked(squares[i], i))
    return least & INDEX_BITS


@kernel
def nearest(columns: Singles, count: int, point: Singles, squares: Singles) -> float:
    """The least squared distance from `point` to the first `count` columns. `squares` receives them all."""
    measure(columns, count, point, squares)
    return float(squares[smallest(squares, count)])


@kernel
def whiten(whitening: Floats, point: Singles, out: Singles) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(len(point)):
            total += whitening[i, j] * point[j]
        out[i] = total


@inline
def read_column(columns: Singles, index: int, out: Singles) -> None:
    for j in range(len(out)):
        out[j] = columns[j, index]


@inline
def write_column(columns: Singles, index: int, point: Singles) -> None:
    for j in range(len(point)):
        columns[j, index] = point[j]


@allocating_kernel
def whiten_columns(whitening: Floats, columns: Singles, count: int, out: Singles) -> None:
    point, white = np.empty(len(columns), np.float32), np.empty(len(columns), np.float32)
    for i in range(count):
        read_column(columns, i, point)
        whiten(whitening, point, white)
        write_column(out, i, white)


@allocating_kernel
def spread_out(columns: Singles, count: int, chosen: Ints) -> float:
    """Fill `chosen` with columns, each the farthest from those before. Returns the square of the largest gap left."""
    point, squares = np.empty(len(columns), np.float32), np.empty(count, np.float32)
    gaps = np.empty(count, np.int64)
    for i in range(count):
        gaps[i] = _ranked(np.inf, i)
    widest = 0
    for k in range(len(chosen)):
        chosen[k] = farthest = widest & INDEX_BITS
        read_column(columns, farthest, point)
        measure(columns, count, point, squares)
        gaps[farthest], widest = -1, 0
        for i in range(count):
            gaps[i] = min(gaps[i], _ranked(squares[i], i))
            widest = max(widest, gaps[i])
    return float(np.int32(widest >> 32).view(np.float32))


@allocating_kernel
def find_neighbours(columns: Singles, count: int, probes: Ints, out: Ints) -> None:
    """out[k] lists the columns nearest to column probes[k], itself left out, nearest first."""
    point, squares = np.empty(len(columns), np.float32), np.empty(count, np.float32)
    last = out.shape[1] - 1
    for k in range(len(probes)):
        read_column(columns, probes[k], point)
        measure(columns, count, point, squares)
        squares[probes[k]] = np.inf
        for slot in range(last + 1):
            out[k, slot] = probes[k]
        for i in range(count):
            if squares[i] < squares[out[k, last]]:
                slot = last
                while slot > 0 and squares[i] < squares[out[k, slot - 1]]:
                    out[k, slot] = out[k, slot - 1]
                    slot -= 1
                out[k, slot] = i
