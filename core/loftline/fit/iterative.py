"""Solves for splines too large for a dense matrix, by conjugate gradients on the rows themselves.

The unknowns are the splines' modes over their prior deviations. The constant and slopes are eliminated exactly in
every product, since each spline can imitate them, and conjugate gradients would be slow to tell them apart.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.fit.blocks import Folds
from loftline.fit.conjugate import conjugate_gradients
from loftline.fit.factored import Factored
from loftline.fit.preconditioner import Preconditioner
from loftline.fit.problem import Problem
from loftline.fit.rows import Rows

# Squared errors of a solve, as shares of the squared error that noise leaves in the optimum anyway.
TUNING, HELD_OUT, FINAL = 1e-2, 3e-3, 1e-6
PROBE = 2e-2  # share of the number of determined modes
PLAIN_STEPS = 25  # a solve that needs more gets the coarse block, which costs about a hundred
MAX_STEPS = 300  # while tuning; a prior that needs more is not loosened further
FINAL_STEPS = 10 * MAX_STEPS
USUAL_SOLVES = 8  # shown as half of the work, since their number is not known beforehand


class Answer(NamedTuple):
    modes: Floats
    residuals: Floats
    converged: bool


class Equations:
    """The normal equations for one set of weights, and prior variances that are over the ridge."""

    def __init__(self, rows: Rows, weight: Floats, variances: Floats, preconditioner: Preconditioner) -> None:
        self._rows, self._weight, self._preconditioner, self._head = rows, weight, preconditioner, len(rows.affine)
        self._deviations = np.sqrt(variances[self._head :])
        self._weighted = rows.affine * weight
        self._affine = Factored(self._weighted @ rows.affine.T, 1 / variances[: self._head])

    def fit(self, target: Floats, start: Floats | None, tolerance: float, limit: int) -> Answer:
        start = None if start is None else start[self._head :] / self._deviations
        solution, converged = self._solve(self._gather(target), start, tolerance, limit)
        splines = solution * self._deviations
        residuals = target - self._rows.values(splines)
        head = self._affine.solve(self._weighted @ residuals)
        return Answer(np.r_[head, splines], residuals - head @ self._rows.affine, converged)

    def determined(self, tolerance: float) -> Floats:
        splines = self._preconditioner.determined(lambda probe: self._solve(probe, None, tolerance, MAX_STEPS)[0])
        return np.concatenate([self._affine.determined(), splines])

    def _solve(self, right: Floats, start: Floats | None, tolerance: float, limit: int) -> tuple[Floats, bool]:
        return conjugate_gradients(self._multiply, self._preconditioner, right, start, tolerance, limit)

    def _multiply(self, unknowns: Floats) -> Floats:
        return unknowns + self._gather(self._rows.values(unknowns * self._deviations))

    def _gather(self, values: Floats) -> Floats:
        rest = values * self._weight - self._affine.solve(self._weighted @ values) @ self._weighted
        return self._rows.sums(rest) * self._deviations


class IterativeSolver:
    def __init__(self, problem: Problem, fold: Folds, advance: Callable[[float], None], coupled: bool = False) -> None:
        """`advance` is told a rough share of the work after each solve. `coupled` starts with the coarse block."""
        self.problem, self._fold, self._rows = problem, fold, Rows(problem)
        self._advance, self._solves = advance, 0
        self._modes: Floats | None = None  # the latest optimum of all rows
        self._freedom = np.inf  # the number of determined modes, which sets the tolerances
        self._coupled, self.converged = coupled, True

    def reweigh(self, weight: Floats) -> None:
        problem, affine, self._weight, self.count = self.problem, self._rows.affine, weight, float(weight.sum())
        self._target = (problem.target - problem.centre[: len(affine)] @ affine) / problem.amplitude
        self._preconditioner = Preconditioner(problem, self._rows.terms, weight, self._fold)
        self._folds: dict[int, Floats] = {}
        self._known: Answer | None = None

    def modes(self, strengths: Floats, ridge: float) -> Floats:
        _, self._known = self._fit(strengths, ridge, None, self._modes, TUNING, MAX_STEPS)
        return self._known.modes

    def posterior(self, strengths: Floats, ridge: float) -> tuple[Floats, Floats]:
        equations, self._known = self._fit(strengths, ridge, None, self._modes, TUNING, MAX_STEPS)
        self._modes, determined = self._known.modes, equations.determined(PROBE * self._freedom)
        self._freedom = max(float(determined.sum()), 1.0)
        return self._modes, determined

    def misfit(self, modes: Floats) -> float:
        return _squares(self._residuals(modes), self._weight)

    def residuals(self, modes: Floats) -> Floats:
        return self._residuals(modes) * self.problem.amplitude

    def held_out(self, strengths: Floats, ridge: float, fold: int) -> float:
        # Starting from the optimum of all rows would let the held-out ones leak in.
        _, answer = self._fit(strengths, ridge, fold, self._folds.get(fold), HELD_OUT, MAX_STEPS)
        self._folds.setdefault(fold, answer.modes)
        return _squares(answer.residuals, self._weight * (self._fold == fold))

    def optimum(self, strengths: Floats, ridge: float) -> Floats:
        return self.problem.parameters(self._fit(strengths, ridge, None, self._modes, FINAL, FINAL_STEPS)[1].modes)

    def _fit(
        self, strengths: Floats, ridge: float, without: int | None, start: Floats | None, share: float, limit: int
    ) -> tuple[Equations, Answer]:
        variances = self.problem.variances(strengths) / ridge
        weight = self._weight if without is None else self._weight * (self._fold != without)
        equations = Equations(self._rows, weight, variances, self._preconditioner)
        while True:
            self._preconditioner.tune(strengths, ridge, variances, self._coupled, without)
            if self._freedom == np.inf:
                self._freedom = max(min(self._preconditioner.freedom, self.count), 1.0)
            steps = limit if self._coupled else PLAIN_STEPS * limit // MAX_STEPS
            answer = equations.fit(self._target, start, share * self._freedom * ridge, steps)
            if answer.converged or self._coupled:
                self.converged, self._solves = answer.converged, self._solves + 1
                self._advance(self._solves / (self._solves + USUAL_SOLVES))
                return equations, answer
            self._coupled, start = True, answer.modes

    def _residuals(self, modes: Floats) -> Floats:
        if self._known and modes is self._known.modes:
            return self._known.residuals
        affine = self._rows.affine
        return self._target - modes[: len(affine)] @ affine - self._rows.values(modes[len(affine) :])


def _squares(residuals: Floats, weight: Floats) -> float:
    kept = residuals[weight > 0]
    return float(kept @ kept)
