"""Change detection: does a bias, a slope or a control's gain explain far more of the residuals than it usually does?"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.row import Record
from loftline.jit import inline, kernel

# Windows: their memory in samples, and the least change that each reports, in output deviations.
MEMORY = (15.0, 80.0, 400.0, 1500.0)
LEAST_CHANGE = (0.3, 0.2, 0.1, 0.06)
ALARM_RATIO = 20.0  # explained energy over its usual value, which each window learns from this flight
WHITE_ENERGY = 2.0  # that usual value for white noise, in noise variances
MIN_SIGNIFICANCE = 12.0  # explained energy over the variance left: louder noise is not a change
USUAL_MEMORY = 40.0  # window lengths
TRAINING = 4.0  # window lengths, before a window may raise an alarm
MAX_SURPRISE = 4.0  # one block moves a usual value as if it were at most this many times larger
CORRELATION_RANGE = (0.05, 1e4)

NO_CHANGE = -1

# Rows of sums over samples, for each regressor z and the residual r.
Z, Z_SQUARED, Z_RESIDUAL = range(3)

WINDOW = np.dtype([(name, "f8") for name in ("age", "length", "squares", "usual_best", "usual_mean")])
BLOCK = np.dtype([(name, "f8") for name in ("squares", "noise_squares", "noise_weight", "visits", "learnt")])


class Detector(NamedTuple):
    """Regressor 0 is the constant, so its Z sum is the weight of the samples."""

    blocks: Records  # (outputs): the block of samples that is still open
    block_sums: Floats  # (outputs, 3, regressors)
    windows: Records  # (outputs, windows)
    window_sums: Floats  # (outputs, windows, 3, regressors)


def new_detector(outputs: int, regressors: int) -> Detector:
    return Detector(
        np.zeros(outputs, BLOCK),
        np.zeros((outputs, 3, regressors)),
        np.zeros((outputs, len(MEMORY)), WINDOW),
        np.zeros((outputs, len(MEMORY), 3, regressors)),
    )


@inline
def observe(block: Record, sums: Floats, regressors: Floats, residual: float, weight: float) -> None:
    for k in range(len(regressors)):
        weighted = weight * regressors[k]
        sums[Z, k] += weighted
        sums[Z_SQUARED, k] += weighted * regressors[k]
        sums[Z_RESIDUAL, k] += weighted * residual
    block.squares += weight * residual * residual
    block.noise_squares += (weight * residual) ** 2
    block.noise_weight += weight * weight


@kernel
def close_block(
    detector: Detector, output: int, level: Record, credit: float, least_change: float, learning: bool
) -> int:
    """Move the open block into the windows, at `credit` times its weight. Returns the shortest one in alarm."""
    block, sums, alarm = detector.blocks[output], detector.block_sums[output], NO_CHANGE
    weight, noise, correlation = sums[Z, 0], max(level.noise, 1e-12 * level.variance, 1e-300), 0.0
    for number in range(len(MEMORY) - 1, -1, -1):
        window, totals = detector.windows[output, number], detector.window_sums[output, number]
        kept = max(0.0, 1.0 - weight / MEMORY[number])
        for row in range(3):
            for k in range(sums.shape[1]):
                totals[row, k] = kept * totals[row, k] + credit * sums[row, k] + 1e-300
        window.squares = kept * window.squares + credit * block.squares
        window.length = kept * window.length + weight
        best, mean = _explained(totals)
        trained = window.age > TRAINING * MEMORY[number]
        usual = max(window.usual_best, WHITE_ENERGY)
        large = best > max(window.length, MEMORY[number]) * max(
            LEAST_CHANGE[number] ** 2 * level.variance, least_change
        )
        distinct = best * totals[Z, 0] > MIN_SIGNIFICANCE * (window.squares - best) * credit_share(totals, window)
        if trained and large and distinct and best > ALARM_RATIO * usual * noise:
            alarm = number
        elif learning and level.noise > 0.0:
            share = credit_share(totals, window)
            window.age += weight * share
            rate = min(1.0, weight * share / min(window.age + 1e-300, USUAL_MEMORY * MEMORY[number]))
            cap = MAX_SURPRISE * usual if trained else np.inf
            window.usual_best += rate * (min(best / (noise * share), cap) - window.usual_best)
            window.usual_mean += rate * (min(mean / (noise * share), cap) - window.usual_mean)
        if 0 < number < len(MEMORY) - 1 or window.age > MEMORY[number]:
            correlation = max(correlation, 2 * window.usual_mean if number < len(MEMORY) - 1 else 0.0)
    if learning and detector.windows[output, 1].age > MEMORY[1]:
        level.correlation = min(max(correlation, CORRELATION_RANGE[0]), CORRELATION_RANGE[1])
    return alarm


@inline
def credit_share(totals: Floats, window: Record) -> float:
    share: float = totals[Z, 0] / (window.length + 1e-300)
    return min(max(share, 1e-12), 1.0)


@inline
def _explained(totals: Floats) -> tuple[float, float]:
    """The energy that the constant and the best other regressor explain, and the mean over all single ones.

    For white noise that mean is half the variance, since a window's weights fade exponentially.
    """
    weight, residual = totals[Z, 0], totals[Z_RESIDUAL, 0]
    constant, best, total, count = residual * residual / weight, 0.0, 0.0, 1
    for k in range(1, totals.shape[1]):
        mean = totals[Z, k] / weight
        spread = totals[Z_SQUARED, k] - mean * totals[Z, k]
        if spread > 1e-10 * totals[Z_SQUARED, k] + 1e-280:
            along = totals[Z_RESIDUAL, k] - mean * residual
            energy = along * (along / spread)
            best, total, count = max(best, energy), total + energy, count + 1
    return constant + best, (constant + total) / count


@inline
def clear_block(detector: Detector, output: int) -> None:
    block = detector.blocks[output]
    block.squares = block.noise_squares = block.noise_weight = block.learnt = block.visits = 0.0
    for row in range(3):
        for k in range(detector.block_sums.shape[2]):
            detector.block_sums[output, row, k] = 0.0


def clear_windows(detector: Detector, output: int) -> None:
    detector.window_sums[output] = 0.0
    detector.windows["squares"][output] = detector.windows["length"][output] = 0.0
