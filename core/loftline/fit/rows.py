"""The design matrix of one output, from modes to rows and back."""

import numpy as np

from loftline.arrays import Floats
from loftline.fit.cells import add_values, sort_term, sums_by_coefficient
from loftline.fit.problem import Problem
from loftline.optimum.modes import along_axes

MAX_REACH = 1e11  # half ranges: rejected rows are clipped there, so that their basis functions stay finite


class Rows:
    def __init__(self, problem: Problem) -> None:
        layout, self._count = problem.layout, len(problem.x)
        x = problem.x.clip(layout.centre - MAX_REACH * layout.half_range, layout.centre + MAX_REACH * layout.half_range)
        self.terms = [sort_term(layout, term, x) for term in problem.terms]
        self.affine = np.ones((1 + len(problem.named), len(x)))  # what the constant and slopes multiply
        self.affine[1:] = problem.scaled(slice(None)).T.clip(-MAX_REACH, MAX_REACH)
        self._parts = list(zip(self.terms, problem.shapes[1:], problem.spans, strict=True))

    def values(self, splines: Floats) -> Floats:
        """At every row, of the splines with these modes."""
        values = np.zeros(self._count)
        for term, shapes, span in self._parts:
            add_values(term, along_axes(shapes, splines[span]), values)
        return values

    def sums(self, values: Floats) -> Floats:
        """The transpose of `values`."""
        sums = []
        for term, shapes, span in self._parts:
            by_coefficient = sums_by_coefficient(term, values, span.stop - span.start)
            sums.append(along_axes([axis.T for axis in shapes], by_coefficient))
        return np.concatenate(sums)
