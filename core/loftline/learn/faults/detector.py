"""Change detection: does a bias, a slope or a control's gain explain far more of the residuals than it usually does?

A change must be statistically clear, by a standard that each window learns from this flight, and also large enough
to matter, since a spline is never exactly the aircraft.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.row import Record
from loftline.jit import inline, kernel
from loftline.learn import tuning
from loftline.learn.noise.residuals import typical_variance
from loftline.learn.tuning import SHORT_WINDOWS

WINDOWS = len(tuning.WINDOW_S)
NO_CHANGE = -1
WHITE_ENERGY = 2.0  # what the constant and the best other regressor explain of white noise, in its variances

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
    effects: Floats  # (outputs): the variance of the controls' effects, summed
    vigilance: Floats  # (outputs): samples left in which a drift that was found is likely to go on


def new_detector(outputs: int, regressors: int) -> Detector:
    return Detector(
        np.zeros(outputs, BLOCK),
        np.zeros((outputs, 3, regressors)),
        np.zeros((outputs, WINDOWS), WINDOW),
        np.zeros((outputs, WINDOWS, 3, regressors)),
        *np.zeros((2, outputs)),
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
    detector: Detector, output: int, statistics: Record, predictive: Record, rate: float, first_gain: int
) -> int:
    """Move the open block into the windows, by its predictive weight. Returns the shortest one in alarm."""
    block, sums, alarm = detector.blocks[output], detector.block_sums[output], NO_CHANGE
    weight, noise, memory = sums[Z, 0], max(typical_variance(statistics), 1e-300), 1.0
    own_error = statistics.slow_error + statistics.noise * predictive.leverage / tuning.BLOCK_SAMPLES + 1e-300
    for number in range(WINDOWS if block.moved else SHORT_WINDOWS):
        window, totals = detector.windows[output, number], detector.window_sums[output, number]
        memory = max(tuning.WINDOW_S[number] * rate, tuning.LEAST_WINDOW_SAMPLES[number])
        kept = max(0.0, 1.0 - weight / memory)
        trust = predictive.weight if number < SHORT_WINDOWS else predictive.lasting_weight
        for row in range(3):
            for k in range(sums.shape[1]):
                totals[row, k] = kept * totals[row, k] + trust * sums[row, k] + 1e-300  # never subnormal
        window.squares = kept * window.squares + trust * block.squares
        window.length = kept * window.length + weight + 1e-300
        energy, by_gain = _explained(totals, first_gain, tuning.LEAST_GAIN_CHANGE[number])
        usual = max(window.usual, WHITE_ENERGY)
        trained = window.age > tuning.TRAINING_WINDOWS * memory
        clear = energy > tuning.ALARM_RATIO * usual * (max(noise, statistics.local_noise) if number == 0 else noise)
        distinct = energy * window.length > tuning.MIN_SIGNIFICANCE * (window.squares - energy)
        least = memory * predictive.scale
        if number == WINDOWS - 1 and detector.vigilance[output] > 0.0:
            least *= tuning.VIGILANT_SHARE**2
        varying = window.squares - totals[Z_RESIDUAL, 0] ** 2 / totals[Z, 0]
        verified = predictive.verified if number < SHORT_WINDOWS else 1.0
        large = verified * energy > least * tuning.LEAST_CHANGE[number] ** 2
        large |= by_gain > max(least * tuning.LEAST_BY_GAIN[number] ** 2, (1 - verified) * tuning.CLEAR_SHARE * varying)
        error = tuning.CLEAR_OF_ERROR[number] ** 2 * memory * own_error
        large |= predictive.lasting_weight > tuning.CLEAR_WEIGHT and by_gain > max(tuning.CLEAR_SHARE * varying, error)
        if trained and clear and distinct and large:
            alarm = number if alarm == NO_CHANGE else alarm
        elif block.learnt > 0.0 and statistics.noise > 0.0:
            trusted = weight * min(totals[Z, 0] / window.length, 1.0)
            window.age += trusted
            share = trusted / min(window.age + 1e-300, tuning.USUAL_WINDOWS * memory)
            rise = tuning.CREEP if trained and number >= SHORT_WINDOWS else tuning.USUAL_RISE
            window.usual += share * (min(energy / noise, rise * usual) - window.usual)
    waning = max(detector.vigilance[output] - block.learnt, 0.0)
    detector.vigilance[output] = tuning.VIGILANT_S * rate if alarm >= SHORT_WINDOWS else waning
    if block.moved and alarm == NO_CHANGE:
        totals, effects = detector.window_sums[output, WINDOWS - 1], 0.0
        for k in range(first_gain, sums.shape[1]):
            effects += centred_sums(totals, k, totals[Z, 0])[0] / memory
        detector.effects[output] = max(
            effects, detector.effects[output] * (1 - weight / (tuning.SCALE_MEMORY_S * rate))
        )
    return alarm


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
            if k >= first_gain and least_gain_change < abs(slope) < tuning.MAX_GAIN_CHANGE:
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


def train_as_if(detector: Detector, output: int, samples: float, correlation: float, effects: float) -> None:
    """Stand in for healthy flight that the detector did not see."""
    detector.windows["age"][output], detector.windows["usual"][output] = samples, WHITE_ENERGY * correlation
    detector.effects[output] = effects
