"""The first stage of a control function: the part of each input's quick motion that the instruments do not explain.

Only that part can owe anything to gusts or to sensor noise. It gets a parameter of its own, which takes the bias.
"""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.design import scaled
from loftline.jit import inline
from loftline.learn import tuning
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
    unexplained: Floats


def new_first_stage(spec: Spec) -> FirstStage:
    count, inputs = LAGS * len(spec.instruments), len(spec.inputs)
    shapes = (inputs, count), (count + inputs, count)
    return FirstStage(np.array(spec.instruments, np.int64), _shares(tuning.NOMINAL_RATE), *map(np.zeros, shapes))


def new_lagged(spec: Spec) -> Lagged:
    inputs = len(spec.inputs) * bool(spec.instruments)
    return Lagged._make(map(np.zeros, [LAGS * len(spec.instruments) + inputs] * 2 + [inputs] * 2))


def _shares(rate: float) -> Floats:
    return np.array(
        [-math.expm1(-1 / (rate * lag)) if lag else 1.0 for lag in (*tuning.INSTRUMENT_LAGS_S, tuning.TREND_S)]
    )


@inline
def explain(stage: FirstStage, own: Lagged, inputs: Records, x: Floats, first: bool) -> None:
    count = LAGS * len(stage.instruments)
    for k in range(count):
        index = stage.instruments[k // LAGS]
        z = min(max(scaled(inputs, index, x[index], 1.0), -tuning.FAR), tuning.FAR)
        own.now[k] += (1.0 if first else stage.shares[k % LAGS]) * (z - own.now[k])
    for i in range(len(own.trend)):
        own.now[count + i] = left = scaled(inputs, i, x[i], 1.0)
        for k in range(count):
            left -= stage.coefficients[i, k] * own.now[k]
        own.trend[i] += (1.0 if first else stage.shares[LAGS]) * (left - own.trend[i])
        own.unexplained[i] = left - own.trend[i]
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
