"""Finds rows that a sensor, not the aircraft, made. A real feature shows in its neighbours too; a spike does not."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from loftline.arrays import Flags, Floats, Ints
from loftline.fit.problem import Problem, chunks

MIN_ROWS = 20  # with fewer, there is no telling which are odd
LIMIT = 5.0  # deviations: normal noise passes it once in 1.7 million rows
MAD_TO_DEVIATION = 1.4826
MIN_SCALE = 0.005  # of the output's deviation: smaller errors on clean data are the spline's, not a sensor's
NEIGHBOURS = 8
MAX_BURST = 0.05  # share of the rows; a longer departure is taken as real
ABRUPT = 0.5  # share of a burst's typical residual that it gains and loses within one row

BULK = (0.01, 0.99)  # quantiles of an input
MAX_GLITCH_ROWS = 5  # an input that stays away from its bulk for longer has really moved
FAR = 3.0  # half ranges from the centre: a whole range beyond either end
ABSURD = 1e4  # widths of the bulk and range together; one such row would cost the normal equations half their digits
GLITCH_MARGIN = 4.0  # noise variances by which the row must fit better with the input put back


class Screen:
    """Gives each row a weight of 1 or 0, afresh from each set of residuals, so that a row can come back."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        sample = problem.scaled(problem.sample)
        spans = [_bulk(column) for column in sample.T]
        self._low, self._high = np.array(spans).T
        self._strays, self._absurd = self._find_strays()

    def before_fitting(self) -> Floats:
        """Takes the median as the model, and trusts no stray input."""
        weight, _ = self._judge(self._problem.target, 0.0)
        weight[self._strays] = 0
        return weight if weight[self._problem.sample].any() else np.ones_like(weight)

    def after_fitting(self, residuals: Floats, parameters: Callable[[], Floats], deviation: float) -> Floats:
        problem, strays = self._problem, self._strays
        weight, scale = self._judge(residuals, MIN_SCALE * deviation)
        if len(strays):
            x, named = problem.x[strays], problem.named
            inside = problem.scaled(strays).clip(self._low, self._high)
            x[:, named] = problem.layout.centre[named] + problem.layout.half_range[named] * inside
            put_back = problem.target[strays] - problem.predict(parameters(), x)
            glitch = ~(np.abs(residuals[strays]) <= np.hypot(put_back, np.sqrt(GLITCH_MARGIN) * scale))
            weight[strays[glitch | self._absurd]] = 0
        return weight

    def _judge(self, residuals: Floats, floor: float) -> tuple[Floats, float]:
        weight = np.ones(len(residuals))
        scale = max(MAD_TO_DEVIATION * float(np.nanmedian(np.abs(residuals[self._problem.sample]))), floor)
        if len(residuals) >= MIN_ROWS:
            for rows in chunks(len(residuals)):
                weight[rows][self._unsupported(rows, np.nan_to_num(residuals[rows]), scale)] = 0
        return weight, scale

    def _unsupported(self, rows: slice, residuals: Floats, scale: float) -> Ints:
        """Rows whose residual far exceeds the noise, and their neighbours' in time and among the inputs."""
        size = np.abs(residuals)
        large = size > LIMIT * scale
        if not large.any():
            return np.zeros(0, np.int64)
        lone, reach = np.flatnonzero(large), np.arange(1, NEIGHBOURS // 2 + 1)
        around = np.abs(lone[:, None] + np.r_[-reach, reach])
        lone = lone[_stands_out(size[lone], size[np.minimum(around, 2 * len(size) - 2 - around)])]
        points = self._problem.scaled(rows).clip(-ABSURD, ABSURD)
        bursts = _bursts(residuals, large, points)
        if not len(lone) and not bursts:
            return lone
        points /= np.maximum(self._high - self._low, np.finfo(np.float32).eps)
        points += 1e-9 * np.random.default_rng(0).random(points.shape)  # equal points would make the tree a list
        tree = KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
        nearest = tree.query(points[lone], NEIGHBOURS + 1, eps=1.0)[1][:, 1:]
        found = [lone[_stands_out(size[lone], size[nearest])]]
        for start, stop in bursts:
            nearest = tree.query(points[(start + stop) // 2], stop - start + NEIGHBOURS)[1]
            others = nearest[(nearest < start) | (nearest >= stop)][:NEIGHBOURS]
            if np.median(size[start:stop]) > LIMIT * np.median(size[others]):
                found.append(np.arange(start, stop))
        return np.concatenate(found)

    def _find_strays(self) -> tuple[Ints, Flags]:
        """Rows with an input far from all others. A fit bends to those, so their residuals would not show them."""
        problem, width = self._problem, self._high - self._low
        extent = np.maximum(np.maximum(-self._low, self._high), 1.0)
        strays = [np.zeros(0, np.int64)]
        for rows in chunks(len(problem.x)):
            points = problem.scaled(rows)
            away = (points < self._low - width) | (points > self._high + width)
            if len(problem.x) < MIN_ROWS:
                away &= np.abs(points) > ABSURD * extent
            for column in np.flatnonzero(away.any(axis=0)) if away.any() else ():
                starts, stops = _runs(away[:, column])
                brief = np.repeat(stops - starts <= MAX_GLITCH_ROWS, stops - starts)
                found = np.flatnonzero(away[:, column])
                strays.append(rows.start + found[brief | (np.abs(points[found, column]) > FAR)])
        found = np.unique(np.concatenate(strays))
        return found, (np.abs(problem.scaled(found)) > ABSURD * extent).any(axis=1)


def _bulk(values: Floats) -> Floats:
    near = values[np.abs(values) <= FAR]
    return np.quantile(near if 2 * len(near) > len(values) else values, BULK, method="nearest")


def _stands_out(size: Floats, neighbours: Floats) -> Flags:
    stands_out: Flags = size > LIMIT * np.median(neighbours, axis=1)
    return stands_out


def _runs(flags: Flags) -> tuple[Ints, Ints]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _bursts(residuals: Floats, large: Flags, points: Floats) -> list[tuple[int, int]]:
    """Runs of large residuals that start and end with a jump, while the inputs make none."""
    starts, stops = _runs(large)
    size = np.abs(residuals)
    typical = np.add.reduceat(size * large, starts) / (stops - starts)
    possible = (stops - starts >= NEIGHBOURS // 2) & (stops - starts <= MAX_BURST * len(large))
    for edge, outwards in ((starts, -1), (stops, 1)):
        at = (edge[:, None] + outwards * np.arange(NEIGHBOURS)).clip(1, len(large) - 1)[possible]
        steps = np.abs(points[at] - points[at - 1]).max(axis=2)
        jumps = np.abs(residuals[at[:, 0]] - residuals[at[:, 0] - 1]) > ABRUPT * typical[possible]
        at_the_end = (edge[possible] == 0) | (edge[possible] == len(large))
        possible[possible] = at_the_end | (jumps & (steps[:, 0] <= LIMIT * np.median(steps, axis=1)))
    return list(zip(starts[possible].tolist(), stops[possible].tolist(), strict=True))
