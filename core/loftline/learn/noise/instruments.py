"""The first stage of a control function: the part of each input's quick motion that the instruments do not explain.

Only that part can owe anything to gusts or to sensor noise. It gets a parameter of its own, which takes the bias.
So do its rate and lagged rate in a command, or feedback would shorten the learnt lag, and the slope with it.
"""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.design import scaled
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.timing.aligner import LAGGED, LAGGED_RATE, RATE, follow_lag, swap_lag
from loftline.learn.vectors import dot
from loftline.saved import Derived
from loftline.spec import Spec

LAGS = len(tuning.INSTRUMENT_LAGS_S)


class FirstStage(NamedTuple):
    instruments: Derived[Ints]
    shares: Floats  # (LAGS + 1): of the way that each lag, and then the trend, covers in a sample
    coefficients: Floats  # (inputs, instruments * LAGS)
    sums: Floats  # (instruments * LAGS + inputs, instruments * LAGS): products of their moves over each block


class Lagged(NamedTuple):
    """One stream's."""

    now: Floats  # each instrument through each lag, and then the scaled inputs
    before: Floats  # as the last block left them
    trend: Floats  # (inputs)
    swaps: Floats  # (2, inputs, 2): to the declared lag and back, the state and the last value of `swap_lag`
    explained: Floats  # (2, inputs): with the trend, and its last move
    unexplained: Floats  # (3, inputs): as `Past.filters`


def new_first_stage(spec: Spec) -> FirstStage:
    count, inputs = LAGS * len(spec.instruments), len(spec.inputs)
    shapes = (inputs, count), (count + inputs, count)
    return FirstStage(np.array(spec.instruments, np.int64), _shares(tuning.NOMINAL_RATE), *map(np.zeros, shapes))


def new_lagged(spec: Spec) -> Lagged:
    inputs = len(spec.inputs) * bool(spec.instruments)
    signals = LAGS * len(spec.instruments) + inputs
    return Lagged._make(map(np.zeros, [signals, signals, inputs, (2, inputs, 2), (2, inputs), (3, inputs)]))


def _shares(rate: float) -> Floats:
    return np.array(
        [-math.expm1(-1 / (rate * lag)) if lag else 1.0 for lag in (*tuning.INSTRUMENT_LAGS_S, tuning.TREND_S)]
    )


@inline
def _swap_lag(state: Floats, value: float, old: float, new: float, step: float) -> float:
    state[0], swapped = swap_lag(state[0], state[1], value, old, new, step)
    state[1] = value
    return swapped


@inline
def explain(
    stage: FirstStage, own: Lagged, inputs: Records, timing: Records, x: Floats, rates: Floats, step: float
) -> None:
    """`rates` are those of x. `step` is the time since the last row, and 0 for the first."""
    count, first, filters = LAGS * len(stage.instruments), step == 0.0, own.unexplained
    for k in range(count):
        index = stage.instruments[k // LAGS]
        z = min(max(scaled(inputs, index, x[index], 1.0), -tuning.FAR), tuning.FAR)
        own.now[k] += (1.0 if first else stage.shares[k % LAGS]) * (z - own.now[k])
    for i in range(len(own.trend)):
        value, declared, lag = scaled(inputs, i, x[i], 1.0), timing[i].declared, timing[i].lag
        # The fit is to the input at its declared lag, or each step of the learnt one would outdate it.
        own.now[count + i] = _swap_lag(own.swaps[0, i], value, lag, declared, step)
        left = value - _swap_lag(own.swaps[1, i], dot(stage.coefficients[i], own.now, count), declared, lag, step)
        own.trend[i] += (1.0 if first else stage.shares[LAGS]) * (left - own.trend[i])
        left -= own.trend[i]
        rate, lagged_rate, move = 0.0, 0.0, (value - left - own.explained[0, i]) * (not first)
        if lag > 0.0 and not first:
            # From the row's own rate, and to the same order: the large coefficients would magnify any difference.
            rate = rates[i] / inputs[i].half_range - (1.5 * move - 0.5 * own.explained[1, i]) / step
            lagged_rate = follow_lag(filters[LAGGED_RATE, i], filters[RATE, i], rate, lag, step)
        own.explained[0, i], own.explained[1, i] = value - left, move
        filters[LAGGED, i], filters[RATE, i], filters[LAGGED_RATE, i] = left, rate, lagged_rate
    for k in range(len(own.now) if first else 0):
        own.before[k] = own.now[k]


@inline
def end_block(stage: FirstStage, own: Lagged) -> None:
    for k in range(len(own.now)):
        own.before[k] = own.now[k] - own.before[k]
    for i in range(len(own.now)):
        for k in range(stage.sums.shape[1]):
            stage.sums[i, k] += own.before[i] * own.before[k]
    for k in range(len(own.now)):
        own.before[k] = own.now[k]


def refit(stage: FirstStage, rate: float, kept: float) -> None:
    """A sample is explained by coefficients from earlier ones. Its own noise would otherwise pass for excitation."""
    if count := stage.sums.shape[1]:
        gram = stage.sums[:count] + np.diag(tuning.FIRST_STAGE_RIDGE * stage.sums.diagonal() + 1e-9)
        stage.shares[:], stage.coefficients[:] = _shares(rate), np.linalg.solve(gram, stage.sums[count:].T).T
        stage.sums[:] *= kept
