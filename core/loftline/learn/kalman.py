"""Between exact solves, the polish follows the optimum with one rank-one update for each block of samples."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.row import Row
from loftline.jit import inline, kernel

MAX_PENDING = 32  # updates kept beside a covariance before they are folded into it
MAX_SURPRISE = 1e3  # a surprise is an innovation's square over its expected variance
SURPRISE_KEPT, SURPRISE_RATE = 0.9, 0.1  # a block, in its running mean
LEAST_LEVERAGE = 0.02  # a block that would move the fit less waits for the next exact solve

# `size` is the polished parameters, or 0. The others are offsets in `Kalman`'s arrays and in the covariances.
PLACE = np.dtype([(name, "i8") for name in ("size", "vector", "matrix")])
TRACK = np.dtype([(name, "f8") for name in ("weight", "target", "unit", "surprise")] + [("pending", "i8")])


class Kalman(NamedTuple):
    """An output's covariance, in multiples of its `unit`, is its matrix less each pending update's outer product."""

    places: Records  # (outputs)
    tracks: Records  # (outputs)
    mean: Floats
    block_row: Floats  # as `mean`: the open block's weighted sum of design rows
    pending: Floats  # (MAX_PENDING, len(mean))


def new_kalman(sizes: list[int]) -> Kalman:
    places, lengths = np.zeros(len(sizes), PLACE), np.array(sizes)
    places["size"], places["vector"] = lengths, np.cumsum(lengths) - lengths
    places["matrix"] = np.cumsum(lengths**2) - lengths**2
    vectors = np.zeros(sum(sizes)), np.zeros(sum(sizes)), np.zeros((MAX_PENDING, sum(sizes)))
    return Kalman(places, np.zeros(len(sizes), TRACK), *vectors)


def vector_span(kalman: Kalman, output: int) -> slice:
    size, start, _ = kalman.places[output].item()
    return slice(start, start + size)


@inline
def add_row(kalman: Kalman, output: int, row: Row, count: int, target: float, weight: float) -> None:
    track, sums = kalman.tracks[output], kalman.block_row[kalman.places[output].vector :]
    for k in range(count):
        sums[np.uint64(row.column[k])] += weight * row.value[k]
    track.weight += weight
    track.target += weight * target


@kernel
def measure(kalman: Kalman, covariance: Floats, output: int, row: Row, gain: Floats) -> tuple[float, float]:
    """The open block's leverage and innovation. `gain` gets the covariance times its mean row, which is cleared."""
    place, track = kalman.places[output], kalman.tracks[output]
    size, innovation, count = place.size, track.target / track.weight, 0
    sums, mean, gain = kalman.block_row[place.vector :], kalman.mean[place.vector :], gain[:size]
    for k in range(size):
        gain[k] = 0.0
        if sums[k] != 0.0:
            row.column[count], row.value[count], sums[k] = k, sums[k] / track.weight, 0.0
            innovation -= row.value[count] * mean[k]
            count += 1
    for k in range(count, count + 3):
        row.column[k], row.value[k] = 0, 0.0
    matrix = covariance[place.matrix :]
    for k in range(0, count, 4):  # four rows at a time, to read and write `gain` a quarter as often
        a, b = matrix[row.column[k] * size :], matrix[row.column[k + 1] * size :]
        c, d = matrix[row.column[k + 2] * size :], matrix[row.column[k + 3] * size :]
        p, q, r, s = row.value[k], row.value[k + 1], row.value[k + 2], row.value[k + 3]
        for j in range(size):
            gain[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for number in range(track.pending):
        update = kalman.pending[number, place.vector :]
        along = _sparse_dot(row, count, update)
        for j in range(size):
            gain[j] -= along * update[j]
    return max(_sparse_dot(row, count, gain), 0.0) * track.weight, innovation


@inline
def _sparse_dot(row: Row, count: int, dense: Floats) -> float:
    total = 0.0
    for k in range(count):
        total += row.value[k] * dense[np.uint64(row.column[k])]
    return total


@kernel
def update(kalman: Kalman, output: int, leverage: float, innovation: float, gain: Floats) -> bool:
    """Take in the block that `measure` saw, if it is worth it."""
    place, track = kalman.places[output], kalman.tracks[output]
    variance = (1.0 + leverage) / track.weight
    surprise = innovation * innovation / (variance * track.unit)
    track.surprise = SURPRISE_KEPT * track.surprise + SURPRISE_RATE * min(surprise, MAX_SURPRISE)
    if leverage * max(1.0, surprise) < LEAST_LEVERAGE:
        return False
    mean, pending = kalman.mean[place.vector :], kalman.pending[track.pending, place.vector :]
    for k in range(place.size):
        mean[k] += gain[k] * innovation / variance
        pending[k] = gain[k] / np.sqrt(variance)
    track.pending += 1
    return True
