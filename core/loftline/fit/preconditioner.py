"""An approximate inverse of the splines' equations: diagonal among the turned modes, but for a coarse block."""

from collections.abc import Callable

import numpy as np

from loftline.arrays import Floats
from loftline.fit.blocks import Folds
from loftline.fit.cells import SortedTerm
from loftline.fit.coarse import Coarse
from loftline.fit.kronecker import Kronecker
from loftline.fit.problem import Problem

BISECTIONS = 12  # of LOG_SCALES: to under 1 %
LOG_SCALES = (-14.0, 2.0)  # how far the true gains may be from the Kronecker product's


class Preconditioner:
    def __init__(self, problem: Problem, terms: list[SortedTerm], weight: Floats, fold: Folds) -> None:
        self._problem, self._terms, self._weight, self._fold = problem, terms, weight, fold
        parts = zip(terms, problem.prior.blocks[1:], problem.shapes[1:], strict=True)
        self._bases = [Kronecker(term, block, shapes, weight) for term, block, shapes in parts]
        self._coarse: Coarse | None = None

    def tune(self, strengths: Floats, ridge: float, variances: Floats, coupled: bool, without: int | None) -> None:
        """For a prior, whose `variances` are over the ridge, and all folds but one. `coupled` adds the coarse block."""
        head, *blocks = (variances[block.parameters] for block in self._problem.prior.blocks)
        turned = [basis.tune(strengths, ridge, own) for basis, own in zip(self._bases, blocks, strict=True)]
        self._gains = np.concatenate([basis.gains for basis in self._bases])
        self._damping = 1 / (1 + self._gains)
        self.freedom = float(self._gains @ self._damping)  # the number of determined modes, or more
        if coupled and (any(turned) or self._coarse is None):
            self._coarse = None  # frees it first
            self._coarse = Coarse(self._problem, self._terms, self._bases, self._weight, self._fold)
        if self._coarse:
            self._coarse.factor(head, without)

    def __call__(self, residual: Floats) -> Floats:
        turned = self._each(Kronecker.turn, residual)
        solved = turned * self._damping
        if self._coarse:
            solved[self._coarse.chosen] = self._coarse.solve(turned[self._coarse.chosen])
        return self._each(Kronecker.turn_back, solved)

    def determined(self, solve: Callable[[Floats], Floats]) -> Floats:
        """The share of each mode's prior variance that the data removes.

        Outside the coarse block the gains claim too much where inputs move together. They are scaled to agree with
        the true equations on one random vector, as in Hutchinson's estimate of a trace.
        """
        signs = np.random.default_rng(0).integers(2, size=len(self._gains)) * 2.0 - 1.0
        if self._coarse:
            signs[self._coarse.chosen] = 0
        probe = self._each(Kronecker.probe, signs)
        measured, gains, (low, high) = probe @ (probe - solve(probe)), self._gains * signs**2, LOG_SCALES
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            shares = gains / (gains + np.exp(-middle))
            low, high = (low, middle) if shares.sum() > measured else (middle, high)
        if self._coarse:
            shares[self._coarse.chosen] = self._coarse.determined()
        return self._each(Kronecker.share_out, shares).clip(0, 1)

    def _each(self, method: Callable[[Kronecker, Floats], Floats], vector: Floats) -> Floats:
        parts = zip(self._bases, self._problem.spans, strict=True)
        return np.concatenate([method(basis, vector[span]) for basis, span in parts])
