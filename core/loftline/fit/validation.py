"""Lets held-out blocks of time have the last word on how much to smooth, along a ladder that ends in a line."""

import numpy as np

from loftline.arrays import Floats
from loftline.fit.evidence import Smoothing
from loftline.fit.problem import Solver

RUNG = np.log(4.0)  # between the splines' prior variances
ROUGHEST, LINE = -3, 24  # rungs, from the evidence's choice
WORTHWHILE = 1e-3  # share of the held-out misfit that a rung must save
# In noise variances of independent rows:
SIGNIFICANT = 8.0  # what splines must save to beat the line by more than luck
LINE_LIKE = 0.25  # splines that change the misfit by less make no difference
MAX_LOSS = 6.0  # for each determined mode: noise explains 2, or some more if the correlation is understated


class Ladder:
    """Each rung divides all splines' prior variances alike."""

    def __init__(self, solver: Solver, smoothing: Smoothing, folds: int) -> None:
        self._solver, self._smoothing, self._folds = solver, smoothing, folds
        self._misfits: dict[int, float] = {}

    def strengths(self, rung: int) -> Floats:
        strengths = self._smoothing.strengths.copy()
        for block in self._solver.problem.prior.blocks[1:]:
            strengths[block.strengths.start] -= rung * RUNG / block.features[0, 0]
        return strengths

    def held_out(self, rung: int) -> float:
        if rung not in self._misfits:
            strengths, ridge = self.strengths(rung), self._smoothing.ridge
            self._misfits[rung] = sum(self._solver.held_out(strengths, ridge, fold) for fold in range(self._folds))
        return self._misfits[rung]

    def best(self) -> int:
        best, unit = 0, self._smoothing.ridge
        if not (self.held_out(0) and self._solver.problem.terms):
            return 0
        while best < LINE and self._beats(best + 1, best):
            best += 1
        while ROUGHEST < best <= 0 and self._solver.converged and self._beats(best - 1, best):
            best -= 1
        if (line := self.held_out(LINE)) < self.held_out(best) + SIGNIFICANT * unit:
            # The first rung that is as good as the line, which leaves room to learn a curve later.
            same = max(LINE_LIKE * unit, np.finfo(float).eps * self._solver.count)
            best = next(rung for rung in range(best, LINE + 1) if abs(self.held_out(rung) - line) <= same)
        return self._keeping_features(best) if best > 0 else best

    def _beats(self, rung: int, other: int) -> bool:
        return self.held_out(rung) < (1 - WORTHWHILE) * self.held_out(other)

    def _keeping_features(self, wanted: int) -> int:
        """Blocks cannot vouch for what was flown once, such as a stall: no rung may lose more than noise explains."""
        solver, smoothing = self._solver, self._smoothing

        def misfit(rung: int) -> float:
            return solver.misfit(solver.modes(self.strengths(rung), smoothing.ridge))

        allowed = misfit(0) + MAX_LOSS * smoothing.freedom * smoothing.ridge
        return wanted if misfit(wanted) <= allowed else 0
