"""How much to smooth: the evidence shapes the prior, and held-out blocks of time have the last word on its size."""

from functools import cache
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.fit.problem import Solver
from loftline.optimum.posterior import MIN_NOISE
from loftline.optimum.prior import Prior

FIRST_NOISE = 0.01  # of the amplitude squared
MAX_ROUNDS = 12
STEPS_A_ROUND = 4
SETTLED = 0.05  # the share of the determined modes that a further round would add or take away
SETTLED_NOISE = 0.2  # in the logarithm of the variance

RUNG = np.log(4.0)  # between the splines' prior variances that validation tries
ROUGHEST, SMOOTHEST = -3, 16  # rungs; the last leaves only the line
WORTHWHILE = 1e-3  # share of the held-out squared error that a rung must save


class Smoothing(NamedTuple):
    strengths: Floats
    noise: float  # the residuals' variance, over the amplitude squared
    correlation: float

    @property
    def ridge(self) -> float:
        return self.noise * self.correlation


def first_smoothing(prior: Prior) -> Smoothing:
    return Smoothing(np.zeros(prior.strength_count), FIRST_NOISE, 1.0)


def climb_evidence(solver: Solver, smoothing: Smoothing) -> tuple[Smoothing, Floats]:
    """The strengths and noise that make the data most likely, and the modes of the last optimum on the way."""
    solved = None
    for _ in range(MAX_ROUNDS):
        modes, determined = solver.posterior(smoothing.strengths, smoothing.ridge)
        if not solver.converged and solved is not None:
            return solved  # less smoothing is out of the solver's reach
        solved = smoothing, modes
        freedom = max(solver.count - determined.sum(), 0.0)
        # The old noise counts as one row, which matters where there are more modes than rows.
        noise = max((solver.misfit(modes) + smoothing.noise) / (freedom + 1), MIN_NOISE)
        change = noise / smoothing.noise
        strengths, foreseen = _refine(solver.problem.prior, smoothing.strengths, modes, determined, change)
        smoothing = Smoothing(strengths, noise, smoothing.correlation)
        if np.abs(foreseen - determined).sum() < SETTLED * determined.sum() and abs(np.log(change)) < SETTLED_NOISE:
            break
    return smoothing, modes


def _refine(prior: Prior, old: Floats, modes: Floats, determined: Floats, noise_change: float) -> tuple[Floats, Floats]:
    """Several steps for one solve: between them, each mode's posterior moves as if it were measured on its own."""
    strengths, foreseen = old.copy(), determined.copy()
    for block in prior.blocks:
        before, share = prior.variances(block, old), determined[block.parameters]
        for _ in range(STEPS_A_ROUND):
            variances = prior.variances(block, strengths)
            growth = variances / (before * noise_change)
            growth /= 1 - share + growth * share
            foreseen[block.parameters] = share * growth
            left = variances * (1 - foreseen[block.parameters])
            strengths[block.strengths] += prior.step(block, strengths, modes[block.parameters] * growth, left)
            strengths[0] = max(strengths[0], 0.0)  # as in `Prior.refine`
    return strengths, foreseen


def validate(solver: Solver, smoothing: Smoothing, folds: int) -> tuple[Smoothing, float]:
    """Scale all splines' prior variances together to predict held-out blocks best. Also returns that misfit."""
    blocks = solver.problem.prior.blocks[1:]

    def at(rung: int) -> Floats:
        strengths = smoothing.strengths.copy()
        for block in blocks:
            strengths[block.strengths.start] -= rung * RUNG / block.features[0, 0]
        return strengths

    @cache
    def misfit(rung: int) -> float:
        return sum(solver.held_out(at(rung), smoothing.ridge, fold) for fold in range(folds))

    def beats(rung: int, other: int) -> bool:
        return misfit(rung) < (1 - WORTHWHILE) * misfit(other)

    best = 0
    if misfit(best) and blocks:
        while best < SMOOTHEST and beats(best + 1, best):
            best += 1
        while ROUGHEST < best <= 0 and solver.converged and beats(best - 1, best):
            best -= 1
        if beats(SMOOTHEST, best):
            best = next(rung for rung in range(best + 2, SMOOTHEST + 3, 2) if not beats(SMOOTHEST, rung))
    return smoothing._replace(strengths=at(best)), misfit(best)
