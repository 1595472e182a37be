"""Shapes the prior by the evidence: how likely it makes the data."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.fit.problem import Solver
from loftline.optimum.posterior import MIN_NOISE
from loftline.optimum.prior import Prior

FIRST_NOISE = 0.01  # of the amplitude squared
MAX_ROUNDS = 12  # each costs a solve
STEPS_A_ROUND = 4  # of the strengths, which need no solve; more would trust the last one too far
REVERSAL = 0.3  # share of the last move that, taken back, shows an overshoot
SETTLED = 0.05  # the share of the determined modes that a further round would add or take away
SETTLED_NOISE = 0.2  # in the logarithm of the variance


class Smoothing(NamedTuple):
    strengths: Floats
    noise: float  # the residuals' variance, over the amplitude squared
    correlation: float
    freedom: float  # how many modes the data determines

    @property
    def ridge(self) -> float:
        return self.noise * self.correlation


def first_smoothing(prior: Prior) -> Smoothing:
    return Smoothing(np.zeros(prior.strength_count), FIRST_NOISE, 1.0, 0.0)


def climb_evidence(solver: Solver, smoothing: Smoothing) -> tuple[Smoothing, Floats]:
    """The strengths and noise that make the data most likely, and the modes of the last optimum on the way."""
    solved, steps, move = None, STEPS_A_ROUND, np.zeros_like(smoothing.strengths)
    for _ in range(MAX_ROUNDS):
        modes, determined = solver.posterior(smoothing.strengths, smoothing.ridge)
        if not solver.converged and solved is not None:
            return solved  # less smoothing is out of the solver's reach
        solved = smoothing, modes
        freedom = max(solver.count - determined.sum(), 0.0)
        # The old noise counts as one row, which matters where there are more modes than rows.
        noise = max((solver.misfit(modes) + smoothing.noise) / (freedom + 1), MIN_NOISE)
        change = noise / smoothing.noise
        strengths, foreseen = _refine(solver.problem.prior, smoothing.strengths, modes, determined, change, steps)
        move, previous = strengths - smoothing.strengths, move
        if move @ previous < -REVERSAL * (previous @ previous):  # modes that the rows cannot tell apart overshoot
            strengths, steps = strengths - move / 2, 1
        smoothing = Smoothing(strengths, noise, smoothing.correlation, float(determined.sum()))
        if np.abs(foreseen - determined).sum() < SETTLED * determined.sum() and abs(np.log(change)) < SETTLED_NOISE:
            break
    return smoothing, modes


def _refine(
    prior: Prior, old: Floats, modes: Floats, determined: Floats, noise_change: float, steps: int
) -> tuple[Floats, Floats]:
    """Several steps for one solve: between them, each mode's posterior moves as if it were measured on its own."""
    strengths, foreseen = old.copy(), determined.copy()
    for block in prior.blocks:
        before, share = prior.variances(block, old), determined[block.parameters]
        for step in range(steps + 1):
            variances = prior.variances(block, strengths)
            growth = variances / (before * noise_change)
            growth /= 1 - share + growth * share
            foreseen[block.parameters] = share * growth
            if step == steps:
                break
            left = variances * (1 - foreseen[block.parameters])
            strengths[block.strengths] += prior.step(block, strengths, modes[block.parameters] * growth, left)
            strengths[0] = max(strengths[0], 0.0)  # as in `Prior.refine`
    return strengths, foreseen
