"""Between exact solves, the coarse level follows the optimum with one rank-one update for every few blocks."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.jit import inline, kernel
from loftline.learn import tuning
from loftline.learn.vectors import dot
from loftline.saved import Derived, require

TRACK = np.dtype(
    [
        ("weight", "f8"),  # of the blocks that have been gathered: their samples over their noise's variance
        ("samples", "f8"),
        ("leverage", "f8"),  # the model's variance where it was last measured, over the noise's in one block
        ("surprise", "f8"),  # the running mean of an innovation's square over its expected variance
        ("stepped", "i8"),  # 1 if the basis takes gradient steps beside the detail, and not these updates
        ("pending", "i8"),
        ("revision", "i8"),  # counts changes of the mean
    ]
)


class Kalman(NamedTuple):
    """An output's covariance is its matrix less each pending update's outer product."""

    places: Derived[Records]  # see `learn.columns`
    tracks: Records  # (outputs)
    mean: Floats  # laid out as the rows are, with -1 for each target
    gathered: Floats  # as `mean`: the weighted sum of rows since the last update
    pending: Floats  # (MAX_PENDING, len(mean))
    gain: Derived[Floats]  # as `mean`


def new_kalman(places: Records) -> Kalman:
    mean, gathered, gain = (np.zeros(places["width"].sum()) for _ in range(3))
    mean[places["vector"] + places["size"]] = -1.0
    pending = np.zeros((tuning.MAX_PENDING, len(mean)))
    return Kalman(places, np.zeros(len(places), TRACK), mean, gathered, pending, gain)


def check_kalman(kalman: Kalman) -> None:
    tracks = kalman.tracks
    require(np.isin(tracks["pending"], np.arange(tuning.MAX_PENDING)).all() and tracks["leverage"].min() >= 0, "kalman")


@inline
def gather(kalman: Kalman, output: int, row: Floats, weight: float, samples: float, alone: bool) -> None:
    """Add a block's mean row. One that is to stand `alone` leaves the earlier ones to the next exact solve."""
    place, track, kept = kalman.places[output], kalman.tracks[output], 0.0 if alone else 1.0
    kept *= track.weight > 0.0
    sums = kalman.gathered[place.vector :]
    for k in range(place.size + 1):
        sums[k] = kept * sums[k] + weight * row[k]
    track.weight, track.samples = kept * track.weight + weight, kept * track.samples + samples


@kernel
def measure(kalman: Kalman, covariance: Floats, output: int) -> float:
    """The leverage of what has been gathered."""
    place, track = kalman.places[output], kalman.tracks[output]
    row, gain = kalman.gathered[place.vector :], kalman.gain[place.vector :]
    size, matrix = place.size, covariance[place.matrix :]
    for k in range(size + 1):
        row[k] /= track.weight
    for k in range(size):
        gain[k] = 0.0
    for k in range(0, size, 4):  # four rows at a time, to read and write `gain` a quarter as often
        first = min(k, size - 4)
        p, q = row[first] * (first == k), row[first + 1] * (first + 1 >= k)
        r, s = row[first + 2] * (first + 2 >= k), row[first + 3]
        a, b = matrix[first * size :], matrix[(first + 1) * size :]
        c, d = matrix[(first + 2) * size :], matrix[(first + 3) * size :]
        for j in range(size):
            gain[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for number in range(track.pending):
        update = kalman.pending[number, place.vector :]
        along = dot(row, update, size)
        for j in range(size):
            gain[j] -= along * update[j]
    return float(max(dot(row, gain, size), 0.0) * track.weight)


@kernel
def update(kalman: Kalman, output: int, leverage: float, share: float) -> None:
    """Take in what `measure` measured, with this share of its weight, if it is worth it.

    The next exact solve has it either way.
    """
    place, track = kalman.places[output], kalman.tracks[output]
    mean, gain = kalman.mean[place.vector :], kalman.gain[place.vector :]
    innovation = -dot(kalman.gathered[place.vector :], mean, place.size + 1)
    variance, track.weight, track.samples = (1.0 / share + leverage) / track.weight, 0.0, 0.0
    surprise = min(innovation * innovation / (variance * share), tuning.MAX_SURPRISE)
    track.surprise += tuning.SURPRISE_RATE * (surprise - track.surprise)
    if leverage * max(1.0, surprise) < tuning.LEAST_LEVERAGE:
        return
    pending, root = kalman.pending[track.pending, place.vector :], np.sqrt(variance)
    for k in range(place.size):
        mean[k] += gain[k] * (innovation / variance)
        pending[k] = gain[k] / root
    track.pending += 1
    track.revision += 1


@inline
def solve_soon(kalman: Kalman, output: int) -> None:
    kalman.tracks[output].surprise = tuning.MAX_SURPRISE
