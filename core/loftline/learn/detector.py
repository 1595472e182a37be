"""Change detection: does a bias, a slope or a control's gain explain far more of the residuals than it usually does?

A change must be statistically clear, by a standard that each window learns from this flight, and also large enough
to matter, since a spline is never exactly the aircraft.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.row import Record
from loftline.jit import inline, kernel
from loftline.learn.levels import LEAST_TYPICAL

# Windows: their memory in samples, and the least change that each reports, in yardsticks.
MEMORY = (15.0, 80.0, 400.0, 1500.0)
LEAST_CHANGE = (0.5, 0.4, 0.22, 0.1)
# Less is enough where the residuals rise and fall with a control's effect, by between these shares of it.
LEAST_BY_GAIN = (0.12, 0.2, 0.22, 0.08)
LEAST_GAIN_CHANGE, MAX_GAIN_CHANGE = (0.4, 0.25, 0.15, 0.1), 3.0
# So is this many times the model's usual slow error, if that explains this share of the residuals' variation. A
# control's effect may be far above the noise, and yet small beside what other inputs do.
CLEAR_OF_ERROR, CLEAR_SHARE = (np.inf, 12.0, 8.0, 4.0), 0.5
CLEAR_CREDIT = 0.5  # that usual error says nothing of a strange place
# With no polish, a sparse grid's usual errors would hide even a reversal. So in this window, a change of gain this
# large is enough if it explains that share, and this many output deviations, in samples with this much credit.
PLAIN_WINDOW, PLAIN_GAIN_CHANGE, PLAIN_SIZE, PLAIN_CREDIT = 1, 0.7, 0.1, 0.3
VIGILANT_SAMPLES, VIGILANT_SHARE = 12_000.0, 0.5  # after a drift, the longest window reports this share of that
SHORT_WINDOWS = 2  # these find sudden changes. The others skip cruise, where one place's error would pass for drift
SWING_MEMORY = 1e5  # samples
ALARM_RATIO = 20.0  # explained energy over its usual value
WHITE_ENERGY = 2.0  # that usual value for white noise, in noise variances
MIN_SIGNIFICANCE = 12.0  # explained energy over the variance left: louder noise is not a change
USUAL_MEMORY = 40.0  # window lengths
TRAINING = 2.0  # window lengths, before a window may raise an alarm
MAX_SURPRISE = 4.0  # one block moves the usual value as if it were at most this many times larger
CREEP = 1.2  # the same for a trained long window, which would otherwise take a slow drift for usual

NO_CHANGE = -1

# Rows of sums over samples, for each regressor z and the residual r.
Z, Z_SQUARED, Z_RESIDUAL = range(3)

WINDOW = np.dtype([(name, "f8") for name in ("age", "length", "squares", "usual")])
BLOCK = np.dtype([(name, "f8") for name in ("squares", "noise_squares", "noise_weight", "visits", "learnt", "moved")])


class Detector(NamedTuple):
    """Regressor 0 is the constant, so its Z sum is the weight of the samples."""

    blocks: Records  # (outputs): the block of samples that is still open
    block_sums: Floats  # (outputs, 3, regressors)
    windows: Records  # (outputs, windows)
    window_sums: Floats  # (outputs, windows, 3, regressors)
    swing: Floats  # (outputs): the variance of the controls' effects, summed


def new_detector(outputs: int, regressors: int) -> Detector:
    return Detector(
        np.zeros(outputs, BLOCK),
        np.zeros((outputs, 3, regressors)),
        np.zeros((outputs, len(MEMORY)), WINDOW),
        np.zeros((outputs, len(MEMORY), 3, regressors)),
        np.zeros(outputs),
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
def close_block(detector: Detector, output: int, level: Record, first_gain: int, steadiness: float) -> int:
    """Move the open block into the windows, weighted by the level's credit. Returns the shortest one in alarm.

    `steadiness` falls from 1 to 0 where the model's own cells may jump, which looks like any change but a gain's.
    """
    block, sums, alarm = detector.blocks[output], detector.block_sums[output], NO_CHANGE
    weight, noise = sums[Z, 0], max(level.noise, LEAST_TYPICAL**2 * level.variance, 1e-300)
    for number in range(len(MEMORY) if block.moved else SHORT_WINDOWS):
        window, totals = detector.windows[output, number], detector.window_sums[output, number]
        kept = max(0.0, 1.0 - weight / MEMORY[number])
        credit = level.credit if number < SHORT_WINDOWS else level.lasting_credit
        credit = min(credit, steadiness) if number == 0 else credit
        for row in range(3):
            for k in range(sums.shape[1]):
                totals[row, k] = kept * totals[row, k] + credit * sums[row, k] + 1e-300  # never subnormal
        window.squares = kept * window.squares + credit * block.squares
        window.length = kept * window.length + weight + 1e-300
        energy, by_gain = _explained(totals, first_gain, LEAST_GAIN_CHANGE[number])
        usual = max(window.usual, WHITE_ENERGY)
        trained = window.age > TRAINING * MEMORY[number]
        clear = energy > ALARM_RATIO * usual * (max(noise, level.local_noise) if number == 0 else noise)
        distinct = energy * window.length > MIN_SIGNIFICANCE * (window.squares - energy)
        least = MEMORY[number] * level.yardstick
        if number == len(MEMORY) - 1 and level.vigilance > 0.0:
            least *= VIGILANT_SHARE**2
        varying = window.squares - totals[Z_RESIDUAL, 0] ** 2 / totals[Z, 0]
        large = steadiness * energy > least * LEAST_CHANGE[number] ** 2
        large |= by_gain > max(least * LEAST_BY_GAIN[number] ** 2, (1 - steadiness) * CLEAR_SHARE * varying)
        error = MEMORY[number] * (level.slow_error + 1e-300)
        large |= level.lasting_credit > CLEAR_CREDIT and by_gain > max(
            CLEAR_SHARE * varying, CLEAR_OF_ERROR[number] ** 2 * error
        )
        plain = number == PLAIN_WINDOW and steadiness < 1.0 and _is_plain_gain(totals, first_gain, varying, level)
        if trained and (plain or (clear and distinct and large)):
            alarm = number if alarm == NO_CHANGE else alarm
        elif block.learnt > 0.0 and level.noise > 0.0:
            credited = weight * min(totals[Z, 0] / window.length, 1.0)
            window.age += credited
            rate = credited / min(window.age + 1e-300, USUAL_MEMORY * MEMORY[number])
            surprise = CREEP if trained and number >= SHORT_WINDOWS else MAX_SURPRISE
            window.usual += rate * (min(energy / noise, surprise * usual) - window.usual)
    level.vigilance = VIGILANT_SAMPLES if alarm >= SHORT_WINDOWS else max(level.vigilance - block.learnt, 0.0)
    if block.moved and alarm == NO_CHANGE:
        totals, swing = detector.window_sums[output, len(MEMORY) - 1], 0.0
        for k in range(first_gain, sums.shape[1]):
            swing += (totals[Z_SQUARED, k] - totals[Z, k] ** 2 / totals[Z, 0]) / MEMORY[-1]
        detector.swing[output] = max(swing, detector.swing[output] * (1 - weight / SWING_MEMORY))
    return alarm


@inline
def _is_plain_gain(totals: Floats, first_gain: int, varying: float, level: Record) -> bool:
    least = max(CLEAR_SHARE * varying, MEMORY[PLAIN_WINDOW] * PLAIN_SIZE**2 * level.variance)
    credited = totals[Z, 0] > PLAIN_CREDIT * MEMORY[PLAIN_WINDOW]
    return bool(credited and _explained(totals, first_gain, PLAIN_GAIN_CHANGE)[1] > least)


@inline
def centred_sums(totals: Floats, regressor: int, weight: float) -> tuple[float, float]:
    """A regressor's sum of squares about its mean, and its sum of products with the residual."""
    mean = totals[Z, regressor] / weight
    spread = totals[Z_SQUARED, regressor] - mean * totals[Z, regressor]
    return spread, totals[Z_RESIDUAL, regressor] - mean * totals[Z_RESIDUAL, 0]


@inline
def _explained(totals: Floats, first_gain: int, least_gain_change: float) -> tuple[float, float]:
    """The residuals' energy that the constant and the best other regressor explain, and that of a large gain change."""
    weight, residual, best, by_gain = totals[Z, 0], totals[Z_RESIDUAL, 0], 0.0, 0.0
    for k in range(1, totals.shape[1]):
        spread, along = centred_sums(totals, k, weight)
        if spread > 1e-10 * totals[Z_SQUARED, k] + 1e-280:
            slope = along / spread
            best = max(best, along * slope)
            if k >= first_gain and least_gain_change < abs(slope) < MAX_GAIN_CHANGE:
                by_gain = max(by_gain, along * slope)
    return residual * (residual / weight) + best, by_gain


@inline
def clear_block(detector: Detector, output: int) -> None:
    block = detector.blocks[output]
    block.squares = block.noise_squares = block.noise_weight = block.visits = block.learnt = block.moved = 0.0
    for row in range(3):
        for k in range(detector.block_sums.shape[2]):
            detector.block_sums[output, row, k] = 0.0


def clear_windows(detector: Detector, output: int) -> None:
    detector.window_sums[output] = 0.0
    detector.windows["squares"][output] = detector.windows["length"][output] = 0.0


def train_as_if(detector: Detector, output: int, samples: float, correlation: float, swing: float) -> None:
    """Stand in for the healthy flight that a batch fit has seen."""
    detector.windows["age"][output], detector.windows["usual"][output] = samples, WHITE_ENERGY * correlation
    detector.swing[output] = swing
