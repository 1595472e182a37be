"""When the coarse levels are solved exactly, and the covariance that each solve or fold leaves."""

from collections.abc import Callable

import numpy as np

from loftline.arrays import Floats
from loftline.basis.design import new_row
from loftline.basis.layout import Layout
from loftline.jit import EntryPoint, kernel
from loftline.learn import tuning
from loftline.learn.coarse.equations import Equations
from loftline.learn.coarse.kalman import vector_span
from loftline.learn.coarse.level import Coarse, Probe
from loftline.optimum.information import Group, Information, Samples, accumulate, new_group
from loftline.optimum.lapack import subtract_products
from loftline.packed import Packed, unpack

# An output's amplitude, the samples that are worth one, and the least that its noise's variance may be.
Scales = Callable[[int], tuple[float, float, float]]


class Solver:
    def __init__(self, layout: Layout, coarse: Coarse, held: Samples, scales: Scales, bare: list[bool]) -> None:
        """A `bare` output's mean takes gradient steps beside the detail, and solves give only its covariance."""
        self._bare = bare
        self._kalman, self._held, self._scales = coarse.kalman, held, scales
        self._room = Packed((coarse.probe, new_group(len(new_row(coarse.probe.design.tables).column))))
        sizes = coarse.kalman.places["size"]
        self.equations = [Equations(layout, output) for output in range(len(sizes))]
        self.covariance = np.zeros((sizes**2).sum())  # never written in place, as published versions share it
        self.schedule = np.zeros(2)  # the samples learnt at the last solve, and at the last fold
        least, most = (share * float(sizes.max()) ** 3 for share in tuning.SOLVE_GAP_BY_COST)
        self._gaps = least, max(most, tuning.LONGEST_GAP_FLOOR_SAMPLES)

    def add(self, output: int, samples: Samples, count: int, into: Information | None = None) -> None:
        """Sum the first `count` samples, by default into the output's equations for good."""
        _accumulate(self._room, output, samples, count, into or self.equations[output].information)

    def add_corrections(self, output: int, follow: bool) -> None:
        """Take in what the detail has changed of the targets. To `follow` moves the mean now, not at the next solve."""
        kalman, information = self._kalman, self.equations[output].information
        span, track = vector_span(kalman, output), kalman.tracks[output]
        correction = kalman.correction[span]
        information.moment[:] += correction
        information.totals[1] += track["squares"]
        if follow and not self._bare[output]:
            pending = kalman.pending[: track["pending"], span]
            kalman.mean[span] += self.matrix(output, self.covariance) @ correction - pending @ correction @ pending
            track["revision"] += 1
        correction[:] = track["squares"] = 0.0

    def keep_up(self, learnt: float, held: int, stale: list[int], effort: float, may_solve: bool) -> bool:
        """Solve or fold, if it is time, and say whether the covariance is new. `stale` outputs are solved anyway."""
        tracks, (solved, folded) = self._kalman.tracks, self.schedule.tolist()
        gap = min(max(tuning.SOLVE_GROWTH * solved, self._gaps[0] * (learnt > tuning.UPDATE_SAMPLES), 1), self._gaps[1])
        if max(tracks["surprise"].tolist()) > tuning.HASTENING_SURPRISE:
            gap = max(gap / tuning.SURPRISE_HASTE, self._gaps[0], 1)
        if may_solve and (learnt - solved) * max(effort, tuning.LEAST_EFFORT) >= gap:
            self.schedule[0], stale = learnt, list(range(len(tracks)))
        most_pending = tuning.MAX_PENDING if learnt < folded + tuning.FOLD_SAMPLES else 1
        if not stale and max(tracks["pending"].tolist()) < most_pending:
            return False
        self.schedule[1] = learnt
        self.renew(stale, held)
        return True

    def renew(self, outputs: list[int], held: int, rounds: int | None = None) -> None:
        """Solve these outputs exactly, and fold the others' pending updates in, all into a new covariance."""
        kalman, covariance = self._kalman, np.empty_like(self.covariance)
        for output, track in enumerate(kalman.tracks):
            new = self.matrix(output, covariance)
            if output in outputs and (scales := self._scales(output))[0] > 0:
                cheap = len(new) <= tuning.CHEAP_SIZE
                self._solve(output, held, scales, rounds or (tuning.CHEAP_ROUNDS if cheap else 1), new)
            else:
                new[:] = self.matrix(output, self.covariance)
                subtract_products(new, kalman.pending[: track["pending"], vector_span(kalman, output)])
            track["pending"] = 0
        self.covariance = covariance

    def matrix(self, output: int, covariance: Floats) -> Floats:
        size, _, start = self._kalman.places[output].item()
        return covariance[start : start + size**2].reshape(size, size)

    def set_mean(self, output: int, mean: Floats) -> None:
        self._kalman.mean[vector_span(self._kalman, output)] = mean
        self._kalman.tracks["revision"][output] += 1

    def _solve(self, output: int, held: int, scales: tuple[float, float, float], rounds: int, out: Floats) -> None:
        kalman, equations, track = self._kalman, self.equations[output], self._kalman.tracks[output]
        self.add(output, self._held, held, information := equations.information.copy())
        posterior = equations.solve(information, *scales, rounds, out)
        if not self._bare[output] or information.totals[0] <= tuning.HEAD_START_SAMPLES:
            self.set_mean(output, posterior.mean)
        kalman.block_row[vector_span(kalman, output)] = track["weight"] = track["target"] = 0.0  # it is in the solve
        track["unit"], track["correlation"], track["surprise"] = posterior.noise * scales[1], scales[1], 0.0


@EntryPoint
@kernel
def _accumulate(
    room: Packed[tuple[Probe, Group]], output: int, samples: Samples, count: int, into: Information
) -> None:
    (design, point, row), group = unpack(room)
    accumulate(design, output, samples, count, point, row, group, into)
