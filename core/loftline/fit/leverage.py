"""Leverage points: rows with an input far from all others. A fit bends to them, so residuals would not show them."""

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.errors import InputError
from loftline.fit.problem import Problem, chunks

MIN_ROWS = 20  # with fewer, there is no telling which are odd
BULK = (0.01, 0.99)  # quantiles of an input; a leverage point lies as far beyond them as they are apart
MAX_GLITCH_ROWS = 5  # an input that stays away for longer, and near its range, has really moved
# In half ranges from the centre of an input's range:
FAR = 3.0  # a whole range beyond either end
ABSURD = 1e4  # or that many times the bulk's reach: one such row would cost the equations half their digits
MAX_BULK = 1e6  # beyond it, they would have none left


class LeveragePoints:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.low, self.high = np.array([_bulk(column) for column in problem.scaled(problem.sample).T]).T
        width, reach = self.high - self.low, np.maximum(np.maximum(-self.low, self.high), 1.0)
        if reach.max() > MAX_BULK:
            entry = problem.layout.spec.inputs[problem.named[reach.argmax()]]
            raise InputError(
                f"{entry.name} lies up to {reach.max() / 2:.3g} times its range, {entry.low:g} to {entry.high:g}, "
                f"away from it; fit accepts {MAX_BULK / 2:g}. Check its unit and its range"
            )
        outlying, leaps = np.zeros((2, len(problem.x)), bool)
        for rows in chunks(len(problem.x)):
            points = problem.scaled(rows)
            for values, low, high, limit in zip(points.T, self.low - width, self.high + width, reach, strict=True):
                away = (
                    (values < low) | (values > high) if len(outlying) >= MIN_ROWS else np.abs(values) > ABSURD * limit
                )
                if len(found := np.flatnonzero(away)):
                    starts, stops = runs(away)
                    brief = np.repeat(stops - starts <= MAX_GLITCH_ROWS, stops - starts)
                    far = np.abs(values[found]) > FAR
                    outlying[rows][found] |= brief | far
                    leaps[rows][found] |= brief & far
        self.rows = np.flatnonzero(outlying)
        self.leaps = leaps[self.rows]  # there and back within a few rows, which no aircraft does
        self.absurd = (np.abs(problem.scaled(self.rows)) > ABSURD * reach).any(axis=1)

    def put_back(self) -> Floats:
        """The rows, with every input brought back to the edge of its bulk."""
        problem, layout = self._problem, self._problem.layout
        x, inside = problem.x[self.rows], problem.scaled(self.rows).clip(self.low, self.high)
        x[:, problem.named] = layout.centre[problem.named] + layout.half_range[problem.named] * inside
        return x


def runs(flags: Flags) -> tuple[Ints, Ints]:
    """Where each run of true flags starts and stops."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _bulk(values: Floats) -> Floats:
    near = values[np.abs(values) <= FAR]
    return np.quantile(near if 2 * len(near) > len(values) else values, BULK, method="nearest")
