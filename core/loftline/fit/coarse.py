"""The equations of the best-determined turned modes, in full, from a sample of the rows.

Flight fills a thin, slanted part of the inputs' box, and terms overlap. Both couple the modes that the data determines
best, which a diagonal cannot follow.
"""

import numpy as np
from scipy.linalg.blas import dsyrk

from loftline.arrays import Floats, Ints
from loftline.fit.axes import axis_design
from loftline.fit.blocks import FOLDS, Folds
from loftline.fit.cells import SortedTerm, multipliers, rows_in_cell
from loftline.fit.factored import Factored
from loftline.fit.kronecker import Kronecker
from loftline.fit.problem import Problem

MAX_MODES = 1500  # one factorisation costs about as much as twenty steps
MIN_GAIN = 1.0  # below it, the prior outweighs the data
ROWS_A_MODE = 8  # sampled; a preconditioner needs the equations only roughly
MIN_SAMPLE_ROWS = 4000  # so that each fold has its share of even a few modes' rows
BATCH_ROWS = 512  # whose features exist at one time: about 6 MB


def sampling_chances(terms: list[SortedTerm], weight: Floats, count: int) -> Floats:
    """Each row's chance of being among about `count`. Rows in thinly filled cells matter most."""
    rarity = np.max([1 / rows_in_cell(term) for term in terms], axis=0) * weight
    wanted = rarity / rarity.sum() + weight / weight.sum()
    for _ in range(3):  # what is over 1 goes to the others
        wanted = np.minimum(wanted * (count / wanted.sum()), 1.0)
    chances: Floats = wanted
    return chances


class Coarse:
    def __init__(
        self, problem: Problem, terms: list[SortedTerm], bases: list[Kronecker], weight: Floats, fold: Folds
    ) -> None:
        self._bases, self._head = bases, 1 + len(problem.named)
        gains = np.concatenate([basis.gains for basis in bases])
        best = np.argpartition(-gains, min(MAX_MODES, len(gains) - 1))[:MAX_MODES]
        self.chosen = np.sort(best[gains[best] > MIN_GAIN])
        starts = np.cumsum([0, *(len(basis.gains) for basis in bases)])
        self._counts = np.diff(np.searchsorted(self.chosen, starts))
        own = np.split(self.chosen - np.repeat(starts[:-1], self._counts), np.cumsum(self._counts)[:-1])
        tables = [_axis_tables(basis, numbers) for basis, numbers in zip(bases, own, strict=True)]

        chances = sampling_chances(terms, weight, max(ROWS_A_MODE * len(self.chosen), MIN_SAMPLE_ROWS))
        drawn = np.flatnonzero(np.random.default_rng(0).random(len(weight)) < chances)
        size = self._head + len(self.chosen)
        self._grams = np.zeros((FOLDS, size, size))  # upper triangles
        for number, gram in enumerate(self._grams):
            held = drawn[fold[drawn] == number]
            for start in range(0, len(held), BATCH_ROWS):
                rows = held[start : start + BATCH_ROWS]
                features = self._features(problem, tables, rows) / np.sqrt(chances[rows])
                dsyrk(1.0, features.T, 1.0, gram.T, trans=True, lower=True, overwrite_c=True)
        self._whole = self._grams.sum(axis=0)

    def factor(self, head_variances: Floats, without: int | None) -> None:
        """For the bases' present scales, and all folds but one."""
        variances = np.r_[head_variances, np.repeat([basis.scale for basis in self._bases], self._counts)]
        self._roots = np.sqrt(variances[self._head :])
        self._factored = Factored(self._whole, 1 / variances, None if without is None else self._grams[without])

    def solve(self, residual: Floats) -> Floats:
        """With the constant and slopes eliminated."""
        solved = self._factored.solve(np.r_[np.zeros(self._head), residual / self._roots])[self._head :]
        solved /= self._roots
        return solved

    def determined(self) -> Floats:
        return self._factored.determined()[self._head :]

    def _features(self, problem: Problem, tables: list[list[tuple[Floats, Ints]]], rows: Ints) -> Floats:
        x, parts = problem.x[rows], [np.ones((1, len(rows))), problem.scaled(rows).T]
        for term, table, count in zip(problem.terms, tables, self._counts, strict=True):
            part = np.tile(multipliers(problem.layout, term, x), (count, 1))
            for axis, (functions, picks) in zip(term.axes, table, strict=True):
                part *= np.ascontiguousarray((axis_design(axis, x) @ functions).T)[picks]
            parts.append(part)
        return np.vstack(parts)


def _axis_tables(basis: Kronecker, numbers: Ints) -> list[tuple[Floats, Ints]]:
    """For each axis, the functions that these modes use, and which of them each mode takes."""
    along = np.unravel_index(numbers, basis.shape) if basis.shape else ()
    distinct = (np.unique(indices, return_inverse=True) for indices in along)
    return [(basis.functions(axis, used), picks) for axis, (used, picks) in enumerate(distinct)]
