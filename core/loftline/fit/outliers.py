"""Finds rows that a sensor, not the aircraft, made. A real feature shows in its neighbours too; a spike does not."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from loftline.arrays import Flags, Floats, Ints
from loftline.fit.leverage import ABSURD, MIN_ROWS, LeveragePoints, runs
from loftline.fit.problem import Problem, chunks

LIMIT = 5.0  # deviations: normal noise passes it once in 1.7 million rows
MAD_TO_DEVIATION = 1.4826  # of normal noise, from its median absolute value
MIN_SCALE = 0.005  # of the output's deviation: smaller errors on clean data are the spline's, not a sensor's
NEIGHBOURS = 8  # rows: their median ignores up to three other spikes
JITTER = 1e-9  # of an input's bulk; equal points would make the tree a list
RAISED = 2.5  # deviations: a residual that noise gives one row in 80
ALIKE = 0.25  # share of a row's residual, within which a neighbour has the same value
MAX_BURST = 0.05  # share of the rows; a longer departure is taken as real
ABRUPT = 0.5  # share of a burst's typical residual that it gains and loses within one row

HUGE = 1e200  # stands in for a residual that overflowed, at an absurd input
GLITCH_MARGIN = 4.0  # noise variances by which a leverage point must fit better with its input put back


class Screen:
    """Gives each row a weight of 1 or 0, afresh from each set of residuals, so that a row can come back."""

    def __init__(self, problem: Problem, scattered: bool) -> None:
        self._problem, self._scattered = problem, scattered
        self._leverage = LeveragePoints(problem)

    def far_from_median(self) -> Flags:
        """The rows that are wild if that is taken as the model."""
        wild: Flags = self._judge(self._problem.target, 0.0)[0] == 0
        return wild

    def before_fitting(self) -> Floats:
        """Trusts no leverage point either."""
        weight = np.where(self.far_from_median(), 0.0, 1.0)
        weight[self._leverage.rows] = 0
        return weight if weight[self._problem.sample].any() else np.ones_like(weight)

    def after_fitting(self, residuals: Floats, parameters: Callable[[], Floats], deviation: float) -> Floats:
        problem, leverage = self._problem, self._leverage
        weight, scale = self._judge(residuals, MIN_SCALE * deviation)
        if len(leverage.rows):
            size = np.nan_to_num(np.abs(residuals[leverage.rows]), nan=np.inf)
            put_back = problem.target[leverage.rows] - problem.features.values(parameters(), leverage.put_back())
            glitch = size > np.hypot(put_back, np.sqrt(GLITCH_MARGIN) * scale)
            weight[leverage.rows[glitch | leverage.absurd | (leverage.leaps & (size > LIMIT * scale))]] = 0
        return weight

    def _judge(self, residuals: Floats, floor: float) -> tuple[Floats, float]:
        weight = np.ones(len(residuals))
        scale = max(MAD_TO_DEVIATION * float(np.nanmedian(np.abs(residuals[self._problem.sample]))), floor)
        if len(residuals) >= MIN_ROWS:
            for rows in chunks(len(residuals)):
                own = np.nan_to_num(residuals[rows], nan=HUGE).clip(-HUGE, HUGE)
                weight[rows][self._unsupported(rows, own, scale)] = 0
        return weight, scale

    def _unsupported(self, rows: slice, residuals: Floats, scale: float) -> Ints:
        """Rows whose residual far exceeds the noise, and their neighbours' in time and among the inputs."""
        size = np.abs(residuals)
        large = size > LIMIT * scale
        if not large.any():
            return np.zeros(0, np.int64)
        lone, points, bursts = np.flatnonzero(large), self._problem.scaled(rows).clip(-ABSURD, ABSURD), []
        if not self._scattered:
            reach = np.arange(1, NEIGHBOURS // 2 + 1)
            around = np.abs(lone[:, None] + np.r_[-reach, reach])
            lone = lone[_stands_out(size[lone], size[np.minimum(around, 2 * len(size) - 2 - around)])]
            bursts = [burst for sign in (1, -1) for burst in _bursts(sign * residuals, LIMIT * scale, points)]
        if not len(lone) and not bursts:
            return lone
        points /= np.maximum(self._leverage.high - self._leverage.low, np.finfo(np.float32).eps)
        points += JITTER * np.random.default_rng(0).random(points.shape)
        tree = KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
        nearest = tree.query(points[lone], NEIGHBOURS + 1, eps=1.0)[1][:, 1:]
        steep = _on_a_steep_part(self._problem.target[rows], residuals, lone, nearest, scale)
        found = [lone[_stands_out(size[lone], size[nearest]) & ~steep]]
        for start, stop in bursts:
            nearest = tree.query(points[(start + stop) // 2], stop - start + NEIGHBOURS)[1]
            others = nearest[(nearest < start) | (nearest >= stop)][:NEIGHBOURS]
            if np.median(size[start:stop]) > LIMIT * np.median(np.sign(residuals[start]) * residuals[others]):
                found.append(np.arange(start, stop))
        return np.concatenate(found)


def _stands_out(size: Floats, neighbours: Floats) -> Flags:
    stands_out: Flags = size > LIMIT * np.median(neighbours, axis=1)
    return stands_out


def _on_a_steep_part(target: Floats, residuals: Floats, rows: Ints, nearest: Ints, scale: float) -> Flags:
    """At a step or a narrow peak the spline's error is as local as a spike, but the model itself changes by more."""
    size, around = np.abs(residuals[rows]), np.sort(np.abs(residuals[nearest]), axis=1)
    steep = np.ptp(target[nearest] - residuals[nearest], axis=1) > size
    alike = (np.abs(target[nearest] - target[rows, None]) < ALIKE * size[:, None]).any(axis=1)
    misfitted: Flags = steep & (np.where(alike, around[:, -1], around[:, -2]) > RAISED * scale)
    return misfitted


def _bursts(residuals: Floats, limit: float, points: Floats) -> list[tuple[int, int]]:
    """Runs of residuals over the limit that start and end with a jump, while the inputs make none."""
    starts, stops = runs(large := residuals > limit)
    typical = np.add.reduceat(residuals * large, starts) / (stops - starts)
    possible = (stops - starts >= NEIGHBOURS // 2) & (stops - starts <= MAX_BURST * len(large))
    for edge, outwards in ((starts, -1), (stops, 1)):
        at = (edge[:, None] + outwards * np.arange(NEIGHBOURS)).clip(1, len(large) - 1)[possible]
        steps = np.abs(points[at] - points[at - 1]).max(axis=2)
        jumps = np.abs(residuals[at[:, 0]] - residuals[at[:, 0] - 1]) > ABRUPT * typical[possible]
        at_the_end = (edge[possible] == 0) | (edge[possible] == len(large))
        possible[possible] = at_the_end | (jumps & (steps[:, 0] <= LIMIT * np.median(steps, axis=1)))
    return list(zip(starts[possible].tolist(), stops[possible].tolist(), strict=True))
