"""Between exact solves, the coarse level follows the optimum with one rank-one update for each block of samples."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.design import add_row, row_dot
from loftline.basis.row import Row
from loftline.jit import inline, kernel
from loftline.learn import tuning

# The parameters, and their offsets in `Kalman`'s vectors and in the covariances.
PLACE = np.dtype([(name, "i8") for name in ("size", "vector", "matrix")])
TRACK = np.dtype(
    [
        ("weight", "f8"),  # sums over the open block
        ("target", "f8"),
        ("squares", "f8"),  # what the detail has changed of the targets' sum of squares, as `correction`
        ("unit", "f8"),  # the noise's variance times `correlation`
        ("correlation", "f8"),  # samples that the last solve took to be worth one independent one
        ("surprise", "f8"),  # the running mean of an innovation's square over its expected variance
        ("pending", "i8"),
        ("revision", "i8"),  # counts changes of the mean
    ]
)


class Kalman(NamedTuple):
    """An output's covariance, in multiples of its `unit`, is its matrix less each pending update's outer product."""

    places: Records  # (outputs)
    tracks: Records  # (outputs)
    mean: Floats
    block_row: Floats  # as `mean`: the open block's weighted sum of design rows
    correction: Floats  # as `mean`: what the detail has changed of the normal equations' right side, not yet added
    pending: Floats  # (MAX_PENDING, len(mean))
    gain: Floats  # room for one output's


def new_kalman(sizes: list[int], mean: Floats) -> Kalman:
    places, tracks, lengths = np.zeros(len(sizes), PLACE), np.zeros(len(sizes), TRACK), np.array(sizes)
    places["size"], places["vector"] = lengths, np.cumsum(lengths) - lengths
    places["matrix"], tracks["correlation"] = np.cumsum(lengths**2) - lengths**2, 1.0
    vectors = np.zeros(len(mean)), np.zeros(len(mean)), np.zeros((tuning.MAX_PENDING, len(mean)))
    return Kalman(places, tracks, mean, *vectors, np.zeros(max(sizes)))


def vector_span(kalman: Kalman, output: int) -> slice:
    size, start, _ = kalman.places[output].item()
    return slice(start, start + size)


@inline
def gather(kalman: Kalman, output: int, row: Row, count: int, target: float, weight: float) -> None:
    add_row(row, count, weight, kalman.block_row[kalman.places[output].vector :])
    kalman.tracks[output].weight += weight
    kalman.tracks[output].target += weight * target


@kernel
def measure(kalman: Kalman, covariance: Floats, output: int, row: Row) -> tuple[float, float, float]:
    """Close the open block, and return its weight, leverage and innovation. `row` is spoilt."""
    place, track = kalman.places[output], kalman.tracks[output]
    size, weight, count = place.size, track.weight, 0
    sums, gain = kalman.block_row[place.vector :], kalman.gain[:size]
    for k in range(size):
        gain[k] = 0.0
        if sums[k] != 0.0:
            row.column[count], row.value[count], sums[k] = k, sums[k] / weight, 0.0
            count += 1
    innovation = track.target / weight - row_dot(row, 0, count, kalman.mean[place.vector :])
    track.weight = track.target = 0.0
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
        along = row_dot(row, 0, count, update)
        for j in range(size):
            gain[j] -= along * update[j]
    return weight, max(row_dot(row, 0, count, gain), 0.0) * weight, innovation


@kernel
def update(kalman: Kalman, output: int, weight: float, leverage: float, innovation: float) -> None:
    """Take in the block that `measure` closed, if it is worth it. The next exact solve has it either way."""
    place, track = kalman.places[output], kalman.tracks[output]
    if track.unit == 0.0:
        return
    variance = (1.0 + leverage) / weight
    surprise = min(innovation * innovation / (variance * track.unit), tuning.MAX_SURPRISE)
    track.surprise += tuning.SURPRISE_RATE * (surprise - track.surprise)
    if leverage * max(1.0, surprise) < tuning.LEAST_LEVERAGE:
        return
    mean, pending = kalman.mean[place.vector :], kalman.pending[track.pending, place.vector :]
    for k in range(place.size):
        mean[k] += kalman.gain[k] * innovation / variance
        pending[k] = kalman.gain[k] / np.sqrt(variance)
    track.pending += 1
    track.revision += 1


@inline
def solve_soon(kalman: Kalman, output: int) -> None:
    kalman.tracks[output].surprise = tuning.MAX_SURPRISE


@kernel
def step_rate(count: float) -> float:
    """What `step` multiplies the covariance by. Its steps leave about as many covariances of jitter."""
    return float(tuning.SLOPE_STEP * count / np.sqrt(1.0 + count / tuning.SLOPE_STEP_SAMPLES))


@inline
def step(kalman: Kalman, covariance: Floats, output: int, row: Floats, count: float, error: float) -> None:
    """A gradient step on an old sample's dense row, in the combinations that `count` samples have made uncorrelated."""
    place, leverage = kalman.places[output], 0.0
    for i in range(place.size):
        kalman.gain[i] = 0.0
        for j in range(place.size):
            kalman.gain[i] += covariance[place.matrix + i * place.size + j] * row[j]
        leverage += kalman.gain[i] * row[i]
    length = error / (1.0 / step_rate(count) + abs(leverage) / tuning.LONGEST_SLOPE_STEP)
    for i in range(place.size):
        kalman.mean[place.vector + i] += length * kalman.gain[i]
    kalman.tracks[output].revision += 1
