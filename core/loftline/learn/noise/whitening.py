"""The noise model: a residual is predicted from running means of its own past, and what is left is white.

The same filter acts on every column of a design row, which is exact for any spline.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loftline import simd
from loftline.arrays import Floats, Records
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.saved import require
from loftline.simd import LANES, load, splat, store

POLES = 6
SLOW = 4  # the running mean that stands for the slow part of the residual

FREQUENCIES = np.pi * np.linspace(0, 1, 65)[1:] ** 3  # rad a sample, crowded where the filter is narrow
WIDTHS = np.gradient(FREQUENCIES) / np.pi


class Whitening(NamedTuple):
    poles: Floats  # (POLES): the share of itself that each running mean keeps, a sample
    coefficients: Floats  # (outputs, POLES)
    sums: Floats  # (outputs, POLES + 1, POLES + 1): weighted products of the residual's means and then itself
    weights: Floats  # (outputs): in those sums
    gains: Floats  # (outputs): the share of a constant's square that passes


def new_whitening(outputs: int) -> Whitening:
    coefficients, sums = np.zeros((outputs, POLES)), np.zeros((outputs, POLES + 1, POLES + 1))
    return Whitening(_poles(tuning.NOMINAL_RATE), coefficients, sums, np.zeros(outputs), np.ones(outputs))


def check_whitening(whitening: Whitening) -> None:
    sound = 0 <= whitening.poles.min() <= whitening.poles.max() < 1 and np.abs(whitening.coefficients).max() < 1e6
    least = min(whitening.gains.min(), whitening.weights.min(), whitening.sums.diagonal(0, 1, 2).min())
    require(sound and least >= 0, "noise")


def _poles(rate: float) -> Floats:
    first, last = tuning.SHORTEST_POLE_SAMPLES, tuning.LONGEST_POLE_S * rate
    return np.append(0.0, np.exp(-1 / (first * (last / first) ** (np.arange(POLES - 1) / (POLES - 2)))))


@inline
def predict(whitening: Whitening, output: int, place: Record, means: Floats, parameters: Floats, out: Floats) -> float:
    """The noise that the past foretells. `out` gets the residual's running means, for the parameters as they are."""
    along, total = simd.start(parameters) + place.vector, 0.0
    for k in range(POLES):
        mean, sums = simd.start(means[k]) + place.vector, splat(0.0)
        for j in range(0, place.width, LANES):
            sums += load(mean + j) * load(along + j)
        out[k] = -simd.total(sums)  # the target's parameter is -1
        total += whitening.coefficients[output, k] * out[k]
    return total


@inline
def filter_row(
    whitening: Whitening, output: int, place: Record, means: Floats, row: Floats, kept: bool, lost: bool, block: Floats
) -> None:
    """Add the whitened row to the block. One that is not `kept` is replaced by its prediction, as in a Kalman filter.

    If the output is `lost`, the filter starts again.
    """
    for k in range(POLES if lost else 0):
        for column in range(place.vector, place.vector + place.width):
            means[k, column] = 0.0
    a, p, stride = whitening.coefficients[output], whitening.poles, means.shape[1]
    state, sums, given = simd.start(means) + place.vector, simd.start(block) + place.vector, simd.start(row)
    a0, a1, a2, a3, a4, a5 = splat(a[0]), splat(a[1]), splat(a[2]), splat(a[3]), splat(a[4]), splat(a[5])
    p1, p2, p3, p4, p5 = splat(p[1]), splat(p[2]), splat(p[3]), splat(p[4]), splat(p[5])
    tiny = splat(1e-150)  # so that a column which has gone to zero never becomes subnormal
    for j in range(0, place.width, LANES):
        at = state + j
        m1, m2, m3 = load(at + stride), load(at + 2 * stride), load(at + 3 * stride)
        m4, m5 = load(at + 4 * stride), load(at + 5 * stride)
        now = predicted = a0 * load(at) + a1 * m1 + a2 * m2 + (a3 * m3 + a4 * m4 + a5 * m5)
        if kept:
            now = load(given + j)
            store(sums + j, load(sums + j) + (now - predicted))
        now = now + tiny
        store(at, now)
        store(at + stride, now + p1 * (m1 - now))
        store(at + 2 * stride, now + p2 * (m2 - now))
        store(at + 3 * stride, now + p3 * (m3 - now))
        store(at + 4 * stride, now + p4 * (m4 - now))
        store(at + 5 * stride, now + p5 * (m5 - now))


@inline
def observe(whitening: Whitening, output: int, past: Floats, residual: float, variance: float) -> None:
    """`past` is as `predict` left it, and `variance` is about the innovation's."""
    past[POLES], size = residual, 1e-300
    for k in range(POLES + 1):
        size += past[k] * past[k]
    weight, sums = 1.0 / max(variance, 1e-8 * size), whitening.sums[output]
    for i in range(POLES + 1):
        for j in range(POLES + 1):
            sums[i, j] += weight * past[i] * past[j]
    whitening.weights[output] += weight


def take_out(means: Floats, place: np.void, columns: slice, amounts: Floats, parameters: Floats) -> None:
    """Remove these amounts from some columns' running means, and leave the residual's as they are."""
    own = means[:, place["vector"] :]
    own[:, columns] -= amounts
    own[:, place["size"]] -= amounts @ parameters


def responses(poles: Floats) -> np.ndarray:
    """Of each running mean, and then of the signal itself, at FREQUENCIES."""
    delay = np.exp(-1j * FREQUENCIES)[:, None]
    return np.hstack([(1 - poles) * delay / (1 - poles * delay), np.ones((len(delay), 1))])


def power_gains(whitening: Whitening) -> Floats:
    """Of each output's filter, by frequency and output."""
    return np.asarray(np.abs(1 - responses(whitening.poles)[:, :-1] @ whitening.coefficients.T) ** 2)


@lru_cache(maxsize=16)
def _priors(rate: float) -> tuple[Floats, Floats, Floats]:
    """The poles, and the sums that white noise and a drift, each of unit variance, would give."""
    poles, spectrum = _poles(rate), WIDTHS / (FREQUENCIES**2 + (tuning.DRIFT_S * rate) ** -2)
    white = np.pad(np.outer(1 - poles, 1 - poles) / (1 - np.outer(poles, poles)), (0, 1))
    return poles, white, (responses(poles).conj().T * spectrum / spectrum.sum() @ responses(poles)).real


def white_floor(scales: Records) -> Floats:
    """The least variance of white noise that the filter is made for, by output."""
    return np.asarray(tuning.WHITE_FLOOR * scales["slow"])


def refit(whitening: Whitening, rate: float, scales: Records, kept: float) -> tuple[Floats, Floats]:
    """Fit the coefficients as if each output also had some white noise and a drift, and fade the sums.

    Returns the variance of the residual's slow mean, and how much of that lasts, by output.
    """
    (poles, white, drift), sums, (always, more, young) = _priors(rate), whitening.sums, tuning.WHITE_PRIOR_SAMPLES
    # Samples from a far quieter time must not give those two the weight of all the rest.
    most = tuning.MOST_WEIGHT * sums[:, -1, -1] / (scales["usual_scatter"] + 1e-300)
    np.minimum(whitening.weights, most, out=whitening.weights)
    floor = white_floor(scales) * whitening.weights
    floor += always + more / (1 + (scales["count"] / young) ** 2)
    unseen = tuning.UNSEEN_DRIFT / (1 + (scales["count"] / (rate * tuning.DRIFT_SEEN_S)) ** 2)
    drifts = scales["variance"] * unseen**2
    both = sums + floor[:, None, None] * white + (drifts * whitening.weights)[:, None, None] * drift
    coefficients = np.linalg.solve(both[:, :-1, :-1], both[:, :-1, -1:])[..., 0]
    coefficients[:, -1] -= np.maximum(coefficients.sum(axis=1) - 1 + tuning.LEAST_SLOW_SHARE, 0.0)
    whitening.poles[:], whitening.coefficients[:] = poles, coefficients
    whitening.gains[:] = (1 - coefficients.sum(axis=1)) ** 2
    lasting = np.clip(sums[:, SLOW, -1] / (sums[:, SLOW, SLOW] + floor * white[SLOW, SLOW]), 0.0, 1.0)
    slow = sums[:, SLOW, SLOW] / (whitening.weights + 1e-300)
    sums *= kept
    whitening.weights[:] *= kept
    return slow, lasting
