"""When the coarse levels are solved exactly, and the covariance that each solve or fold leaves."""

from collections.abc import Callable, Iterable

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.learn import tuning
from loftline.learn.coarse.equations import Equations
from loftline.learn.coarse.level import Coarse
from loftline.learn.columns import parameter_span
from loftline.learn.rows import Rows, drop_oldest, shift_targets, weighted
from loftline.optimum.lapack import add_products
from loftline.saved import prefixed


class Solver:
    def __init__(self, layout: Layout, coarse: Coarse, rows: Rows, amplitude: Callable[[int], float]) -> None:
        kalman = coarse.kalman
        self._kalman, self._rows, self._amplitude, sizes = kalman, rows, amplitude, kalman.places["size"]
        self.equations = [
            Equations(layout, output, place, coarse.pull[parameter_span(place)])
            for output, place in enumerate(kalman.places)
        ]
        self.means = [kalman.mean[parameter_span(place)] for place in kalman.places]  # views
        for output, equations in enumerate(self.equations):
            self.set_mean(output, equations.centre)
        self.covariance = np.zeros((sizes**2).sum())  # never written in place, as published versions share it
        self.schedule = np.zeros(2)  # the samples learnt at the last solve, and at the last fold
        least, most = (share * float(sizes.max()) ** 3 for share in tuning.SOLVE_GAP_BY_COST)
        self._gaps = least, max(most, tuning.LONGEST_GAP_FLOOR_SAMPLES)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"covariance": self.covariance, "schedule": self.schedule}
        for output, equations in enumerate(self.equations):
            arrays |= prefixed(str(output), equations.arrays())
        return arrays

    def commit(self, count: int, rate: float, fading: bool = True) -> None:
        """Add the oldest held rows to the equations, for good."""
        if count:
            blocks = self._rows.blocks[:count]
            kept = np.exp(-(blocks["length"] @ blocks["moving"]) / (tuning.MOTION_MEMORY_S * rate))
            for output, place in enumerate(self._kalman.places):
                self.equations[output].add(rows := weighted(self._rows, place, output, count), kept if fading else 1.0)
                self.equations[output].add_rates(rows, blocks, rate)
            drop_oldest(self._rows, count)

    def is_due(self, learnt: float, effort: float) -> bool:
        solved = self.schedule.item(0)
        gap = min(max(tuning.SOLVE_GROWTH * solved, self._gaps[0] * (learnt > tuning.UPDATE_SAMPLES), 1), self._gaps[1])
        if max(self._kalman.tracks["surprise"].tolist()) > tuning.HASTENING_SURPRISE:
            gap = max(gap / tuning.SURPRISE_HASTE, self._gaps[0], 1)
        return bool((learnt - solved) * max(effort, tuning.LEAST_EFFORT) >= gap)

    def must_fold(self, learnt: float) -> bool:
        most = tuning.MAX_PENDING if learnt < self.schedule.item(1) + tuning.FOLD_SAMPLES else 1
        return bool(max(self._kalman.tracks["pending"].tolist()) >= most)

    def renew(self, outputs: Iterable[int], learnt: float, rounds: int | None = None) -> Floats:
        """Solve these outputs exactly, and fold the others' pending updates in, all into a new covariance.

        Returns each one's misfit for each degree of freedom, which is 1 if its noise is as its rows were weighted.
        """
        kalman, covariance, outputs = self._kalman, np.empty_like(self.covariance), set(outputs)
        misfits = np.ones(len(kalman.tracks))
        for output, (place, track) in enumerate(zip(kalman.places, kalman.tracks, strict=True)):
            new = self.matrix(output, covariance)
            if output in outputs and (amplitude := self._amplitude(output)) > 0:
                equations, held = self.equations[output], self.held(output)
                cheap = equations.prior.size <= tuning.CHEAP_SIZE and len(equations.prior.blocks) > 1
                known = self.means[output][equations.basis] if track["stepped"] else None
                times = rounds or (tuning.CHEAP_ROUNDS if cheap else 1)
                mean, misfits[output] = equations.solve(held, amplitude, times, new, known)
                self.set_mean(output, mean)
                track["weight"] = track["samples"] = track["surprise"] = 0.0  # what was gathered is in the solve
            else:
                new[:] = self.matrix(output, self.covariance)
                add_products(new, kalman.pending[: track["pending"], parameter_span(place)], -1.0)
            track["pending"] = 0
        self.covariance = covariance
        self.schedule[0 if len(outputs) == len(misfits) else 1 :] = learnt
        return misfits

    def held(self, output: int) -> Floats:
        return weighted(self._rows, self._kalman.places[output], output, self._rows.filled.item())

    def matrix(self, output: int, covariance: Floats | None = None) -> Floats:
        size, start = self.equations[output].centre.size, self._kalman.places["matrix"][output]
        return (self.covariance if covariance is None else covariance)[start : start + size**2].reshape(size, size)

    def set_mean(self, output: int, mean: Floats, which: slice | Ints = slice(None)) -> None:
        self.means[output][which] = mean
        self._kalman.tracks["revision"][output] += 1

    def shift(self, output: int, step: Floats) -> None:
        """As `Equations.shift`, with the held rows and the mean."""
        shift_targets(self._rows, parameter_span(self._kalman.places[output]), step)
        self.equations[output].shift(step)
        self.set_mean(output, self.means[output] + step)
        self._kalman.tracks["weight"][output] = 0.0
