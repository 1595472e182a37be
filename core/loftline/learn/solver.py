"""When the polished outputs are solved exactly, and the covariance that each solve or fold leaves."""

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.layout import Layout
from loftline.learn.blocks import adopt_parameters
from loftline.learn.held import add_held
from loftline.learn.kalman import MAX_PENDING, vector_span
from loftline.learn.levels import noise_correlation
from loftline.learn.polish import Polish
from loftline.learn.state import CHORE_SAMPLES, Work
from loftline.learn.surveyor import Surveyor
from loftline.optimum.lapack import subtract_products
from loftline.packed import Packed

SOLVE_GROWTH = 0.3  # a solve comes when the samples have grown by this share
# A solve costs an output's size cubed. The samples between two lie within these multiples of that, and above a floor.
SOLVE_GAP_BY_COST, LONGEST_GAP_FLOOR = (1e-6, 1.5e-4), 400
SURPRISE = 10.0  # innovations this many times their expected variance bring the next solve forward
SURPRISE_HASTE = 10  # by this factor
CHEAP_SIZE, CHEAP_ROUNDS = 100, 3  # a solve this small refines its prior several times
# A stiff fit leaves slow residuals, which would call for a stiffer one. So the samples count as at least this many.
LEAST_INDEPENDENT = 2000.0
LEAST_EFFORT = 0.25  # however late the learner is, solves are at most four times as far apart
FOLD_SAMPLES = 400  # the longest that published deviations lag behind the polish


class Solver:
    def __init__(self, layout: Layout, work: Packed[Work], surveyor: Surveyor, schedule: Records) -> None:
        self._work, self._memory, self._surveyor, self._schedule = work, work.value.memory, surveyor, schedule
        sizes = self._memory.kalman.places["size"]
        self.polishes = {output: Polish(layout, output) for output, size in enumerate(sizes) if size}
        self.covariance = np.zeros((sizes**2).sum())  # never written in place, as published versions share it
        cost = float(sizes.max()) ** 3
        self._gaps = SOLVE_GAP_BY_COST[0] * cost, max(SOLVE_GAP_BY_COST[1] * cost, LONGEST_GAP_FLOOR)

    def commit(self, count: int) -> None:
        """Take in the oldest held samples for good."""
        for output, polish in self.polishes.items():
            add_held(self._work, output, count, polish.information)

    def keep_up(self, stale: list[int], effort: float, suspected: bool) -> None:
        """Solve or fold, if it is time. While a step is `suspected`, nothing may delay the tracker's next estimate."""
        learnt, tracks = self._memory.moments[0, 0], self._memory.kalman.tracks
        solved, folded, _ = self._schedule.item()
        gap = min(max(SOLVE_GROWTH * solved, self._gaps[0] * (learnt > CHORE_SAMPLES), 1), self._gaps[1])
        if max(tracks["surprise"].tolist()) > SURPRISE:
            gap = max(gap / SURPRISE_HASTE, self._gaps[0], 1)
        if (learnt - solved) * max(effort, LEAST_EFFORT) >= gap and not suspected:
            self.solve_all()
        elif stale or max(tracks["pending"].tolist()) >= (MAX_PENDING if learnt < folded + FOLD_SAMPLES else 1):
            self._renew(stale)

    def solve_all(self, rounds: int | None = None) -> None:
        self._schedule["solved"] = self._memory.moments[0, 0]
        self._renew(list(self.polishes), rounds)

    def _renew(self, outputs: list[int], rounds: int | None = None) -> None:
        """Solve these outputs exactly, and fold the others' pending updates in, all into a new covariance."""
        kalman, covariance = self._memory.kalman, np.empty_like(self.covariance)
        self._schedule["folded"] = self._memory.moments[0, 0]
        for output, polish in self.polishes.items():
            (size, _, start), track = kalman.places[output].item(), kalman.tracks[output]
            old, new = (flat[start : start + size**2].reshape(size, size) for flat in (self.covariance, covariance))
            if output in outputs and self._surveyor.amplitude(output) > 0:
                self._solve(output, polish, rounds or (CHEAP_ROUNDS if size <= CHEAP_SIZE else 1), new)
            else:
                new[:] = old
                subtract_products(new, kalman.pending[: track["pending"], vector_span(kalman, output)])
            track["pending"] = 0
        self.covariance = covariance

    def _solve(self, output: int, polish: Polish, rounds: int, covariance: Floats) -> None:
        memory, kalman, information = self._memory, self._memory.kalman, polish.information.copy()
        level, track, span = memory.levels[output], kalman.tracks[output], vector_span(kalman, output)
        add_held(self._work, output, int(memory.clock["held"][0]), information)
        correlation = level["correlation"] = min(noise_correlation(level), 1 + level["count"] / LEAST_INDEPENDENT)
        posterior = polish.solve(information, level, self._surveyor.amplitude(output), rounds, covariance)
        kalman.mean[span] = posterior.mean
        kalman.block_row[span] = track["weight"] = track["target"] = 0.0  # the open block is in the solve
        track["unit"], track["surprise"] = posterior.noise * correlation, 0.0
        adopt_parameters(self._work, output, posterior.mean)
        memory.status["polished_since"][output] = 1
