"""Inputs that move together: who they are, how their derivatives' errors correlate, and their common effect."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from loftline.arrays import Floats
from loftline.logs.flown import Flown, spread
from loftline.spec import Spec

REGRESSED_ROWS = 10_000  # of one input on the others
SHARED_PART = 1e-2  # of the largest singular value; cutting smaller ones names all partners that move together
STILL_SHARE = 1e-3  # of its range: an input that moves less never moved
TOGETHER_R2 = 0.95  # other inputs explain this much of one that moves together with them
PARTNER_SHARE = 0.25  # of the largest partner's part in that, for another to be named
CORRELATED = 0.9  # the flight-test rule of thumb for estimates, or inputs, that are hard to tell apart
ALIKE = 0.2  # inputs whose motions differ in size by less than this share move by the same amount
BLOCKS = 16  # of time, each left out in turn for a standard error
RIDGE = 1e-9  # of standardised inputs, only to make collinear ones solvable


class CommonEffect(NamedTuple):
    inputs: list[int]
    direction: Floats  # how far each of them moves
    std: float  # of the output's slope in that direction


def moving(spec: Spec, x: Floats, named: Sequence[int]) -> list[int]:
    return [i for i in named if np.ptp(x[:, i]) > STILL_SHARE * (spec.inputs[i].high - spec.inputs[i].low)]


def partners(x: Floats, index: int, others: list[int]) -> list[int]:
    """Those of `others` that leave an input with almost no motion of its own."""
    x = standardised(spread(x, REGRESSED_ROWS))
    for degree in (1, 3) if others else ():  # along a line, or along a curve such as a trim schedule
        powers = x[:, others, None] ** np.arange(1, degree + 1)
        powers -= powers.mean(axis=0)
        solution = np.linalg.lstsq(powers.reshape(len(x), -1), x[:, index], rcond=SHARED_PART)[0]
        parts = (powers * solution.reshape(len(others), degree)).sum(axis=2)
        if np.var(x[:, index] - parts.sum(axis=1)) < 1 - TOGETHER_R2:
            sizes = parts.std(axis=0)
            return list(np.compress(sizes >= PARTNER_SHARE * sizes.max(), others).tolist())
    return []


def estimate_correlations(x: Floats) -> Floats:
    """Between the errors of a line's slopes on these columns."""
    x = standardised(x)
    covariance = np.linalg.inv(x.T @ x / len(x) + RIDGE * np.eye(x.shape[1]))
    sizes = np.sqrt(covariance.diagonal())
    return np.asarray(covariance / np.outer(sizes, sizes))


def common_effects(spec: Spec, flown: Flown, output: int) -> list[CommonEffect]:
    """For each set of controls that move together. The log shows their sum's effect, though not how they share it."""
    named = moving(spec, flown.x, spec.slopes[output])
    if len(named) < 2 or len(flown.x) < BLOCKS * (len(named) + 1):
        return []
    x = standardised(flown.x[:, named])
    correlations, controls = x.T @ x / len(x), np.isin(named, spec.controls or named)
    count, groups = connected_components((np.abs(correlations) > CORRELATED) & np.outer(controls, controls))
    slopes, sizes = _jackknife(x, flown.y[:, output]), flown.x[:, named].std(axis=0)
    found = []
    for members in (np.flatnonzero(groups == group) for group in range(count)):
        if len(members) > 1:
            direction = np.sign(correlations[members[0], members]) * sizes[members] / sizes[members[0]]
            direction = np.sign(direction) if np.abs(np.abs(direction) - 1).max() < ALIKE else direction
            std = np.sqrt(BLOCKS - 1) * np.std(slopes[:, members] @ (direction / sizes[members]))
            found.append(CommonEffect([named[member] for member in members], direction, float(std)))
    return found


def _jackknife(x: Floats, y: Floats) -> Floats:
    """A line's slopes with each block left out."""
    grams = np.array([block.T @ block for block in np.array_split(np.column_stack([x, np.ones(len(x)), y]), BLOCKS)])
    grams = (grams.sum(axis=0) - grams) / len(x)
    return np.linalg.solve(grams[:, :-1, :-1] + RIDGE * np.eye(x.shape[1] + 1), grams[:, :-1, -1:])[:, :-1, 0]


def standardised(x: Floats) -> Floats:
    """A column that never moved becomes zeros."""
    spreads = x.std(axis=0)
    return np.asarray((x - x.mean(axis=0)) / np.where((np.ptp(x, axis=0) > 0) & (spreads > 0), spreads, np.inf))
