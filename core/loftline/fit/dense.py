"""Solves the normal equations by Cholesky's method. After one pass, nothing depends on the number of rows."""

from collections.abc import Callable

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.fit.blocks import Folds
from loftline.fit.factored import Factored
from loftline.fit.problem import Problem, chunks
from loftline.optimum.information import Information, no_information, order_by_cell
from loftline.optimum.lapack import solve_factored
from loftline.optimum.posterior import factor_penalised

# Rows are taken out by subtraction unless they hold this many times the squares of the rest, which would cost digits.
MAX_CANCELLATION = 100.0


class DenseSolver:
    converged = True

    def __init__(self, problem: Problem, fold: Folds, folds: int, advance: Callable[[float], None]) -> None:
        """Keeps the first `folds` folds apart, and the others as one. `advance` is told the share of rows summed."""
        self.problem, self._advance = problem, advance
        self._part = np.minimum(fold, folds)
        self._parts: list[Information] = []
        self._weight = np.zeros(len(fold))

    def reweigh(self, weight: Floats) -> None:
        dropped = self.problem.target[weight < self._weight]
        squares = sum(part.totals[1] for part in self._parts)
        if squares <= (1 + 1 / MAX_CANCELLATION) * (dropped @ dropped):
            self._parts = [no_information(self.problem.prior.size) for _ in range(self._part.max() + 1)]
            self._weight[:] = 0
        self._add(weight > self._weight)
        if (leaving := weight < self._weight).any():
            self._negate()
            self._add(leaving)
            self._negate()
        self._weight[:] = weight
        self.information = Information(*(sum(rest, first) for first, *rest in zip(*self._parts, strict=True)))
        self.count = float(self.information.totals[0])
        self._whole = self._in_modes(self.information)
        self._folds: dict[int, Information] = {}

    def modes(self, strengths: Floats, ridge: float) -> Floats:
        return Factored(self._whole.gram, ridge / self.problem.variances(strengths)).solve(self._whole.moment)

    def posterior(self, strengths: Floats, ridge: float) -> tuple[Floats, Floats]:
        factored = Factored(self._whole.gram, ridge / self.problem.variances(strengths))
        return factored.solve(self._whole.moment), factored.determined()

    def misfit(self, modes: Floats) -> float:
        return _misfit(self._whole, modes)

    def residuals(self, modes: Floats) -> Floats:
        values = self.problem.features.values(self.problem.parameters(modes), self.problem.x)
        return np.subtract(self.problem.target, values, out=values)

    def held_out(self, strengths: Floats, ridge: float, fold: int) -> float:
        if fold not in self._folds:
            self._folds[fold] = self._in_modes(self._parts[fold])
        whole, held = self._whole, self._folds[fold]
        factored = Factored(whole.gram, ridge / self.problem.variances(strengths), held.gram)
        return _misfit(held, factored.solve(whole.moment - held.moment))

    def optimum(self, strengths: Floats, ridge: float) -> Floats:
        if not self.problem.small:
            return self.problem.parameters(self.modes(strengths, ridge))
        # By the very steps of the coarse level, so that learning goes on from the same numbers.
        gram, moment, _ = self.information
        factor_penalised(gram, self.problem.prior, strengths, ridge, factored := np.empty_like(gram))
        return self.problem.centre + solve_factored(factored, moment - gram @ self.problem.centre)

    def _in_modes(self, information: Information) -> Information:
        problem, (gram, moment, (count, squares)) = self.problem, information
        centred = moment - gram @ problem.centre
        squares = (squares - problem.centre @ (moment + centred)) / problem.amplitude**2
        gram = problem.to_modes(np.ascontiguousarray(problem.to_modes(gram).T))
        return Information(gram, problem.to_modes(centred) / problem.amplitude, np.array([count, squares]))

    def _add(self, chosen: Flags) -> None:
        problem = self.problem
        for run in chunks(len(chosen)):
            rows = run.start + np.flatnonzero(chosen[run])
            for part, information in enumerate(self._parts):
                if len(own := rows[self._part[rows] == part]):
                    own = own[order_by_cell(problem.terms, problem.x[own])]
                    problem.features.accumulate(problem.x[own], problem.target[own], information)
            self._advance(run.stop / len(chosen))

    def _negate(self) -> None:
        for part in self._parts:
            for array in part:
                np.negative(array, out=array)


def _misfit(information: Information, modes: Floats) -> float:
    return max(float(information.totals[1] - modes @ (2 * information.moment - information.gram @ modes)), 0.0)
