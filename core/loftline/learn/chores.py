"""What is done every so many samples, outside the compiled loop."""

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.design import Design
from loftline.basis.layout import Layout
from loftline.conditioning import rise_time
from loftline.learn import spread
from loftline.learn.blocks import adopt
from loftline.learn.doubts import gather, typical_blocks
from loftline.learn.gate import quiet_levels
from loftline.learn.kalman import MAX_PENDING
from loftline.learn.levels import noise_correlation
from loftline.learn.mirror import mirror_matrix
from loftline.learn.polish import Polish
from loftline.learn.replay import keep
from loftline.learn.state import BLOCK_SAMPLES, CHORE_SAMPLES, HOLD_SAMPLES, Memory, Passes, Scratch
from loftline.learn.tracker import Tracker
from loftline.learn.trust import Evidence
from loftline.optimum.information import Samples, accumulate
from loftline.optimum.setting import amplitude

GROWTH, SOLVE_GROWTH = 0.2, 0.3  # early chores, and exact solves, come when the samples have grown by these shares
# A solve costs an output's size cubed. The samples between two lie within these multiples of that, and above a floor.
SOLVE_GAP_BY_COST, LONGEST_GAP_FLOOR = (1e-6, 1.5e-4), 400
SURPRISE = 10.0  # innovations this many times their expected variance bring the next solve forward
CHEAP_SIZE, CHEAP_ROUNDS = 100, 3  # a solve this small refines its prior several times
# A stiff fit leaves slow residuals, which would call for a stiffer one. So the samples count as at least this many.
LEAST_INDEPENDENT = 2000.0
SURVEY_SAMPLES = 90, 1000  # between surveys of the inputs, before and after all have moved on their own
QUICKEST_CHORES = 1  # samples, just after an alarm
LEAST_EFFORT = 0.25
# Splines are mirrored once a gain is this far to the other side of 0, if that moves them by this many deviations.
REVERSED_GAIN, LOPSIDED = 0.2, 0.02
MIRROR_AGE = 50  # samples after the alarm, when the gain's sign no longer wavers
FOLD_SAMPLES = 400  # the longest that published deviations lag behind the polish

SCHEDULE = np.dtype([(name, "f8") for name in ("solved", "folded", "surveyed")])  # counts of samples learnt


class Chores:
    def __init__(self, layout: Layout, design: Design, memory: Memory, passes: Passes, scratch: Scratch) -> None:
        self._layout, self._design, self._passes, self._scratch = layout, design, passes, scratch
        self.memory = memory  # replaced whenever the covariance is
        self.polishes = {o: Polish(layout, o) for o, size in enumerate(memory.kalman.places["size"]) if size}
        self.schedule = np.zeros((), SCHEDULE)
        shape = design.named.shape
        self.spread = spread.Spread(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.bool_))  # by output and input
        self.tracker = Tracker(design, memory, self.spread.deviation, rise_time(layout.spec))
        self.mirrored = np.zeros(shape, np.bool_)
        self._blocks = typical_blocks(layout)
        self._named = [np.array(slopes) for slopes in layout.spec.slopes]
        cost = float(memory.kalman.places["size"].max()) ** 3
        self._gaps = SOLVE_GAP_BY_COST[0] * cost, max(SOLVE_GAP_BY_COST[1] * cost, LONGEST_GAP_FLOOR)

    def run(self, effort: float, now: float) -> dict[int, list[int]]:
        """Returns the outputs in which a change has just become certain, by its kind."""
        memory, status = self.memory, self.memory.status
        seen, learnt = int(memory.clock["seen"][0]), memory.moments[0, 0]
        changes: dict[int, list[int]] = {}
        stale = []
        for output in (status["alarm"] | status["tracking"]).nonzero()[0].tolist():
            if kind := self.tracker.answer(output, now):
                changes.setdefault(kind, []).append(output)
                memory.held.weight[memory.stamps > seen - HOLD_SAMPLES, output] = 0.0
            if (status["tracking"][output] and self._track(output, now)) or kind:
                stale.append(output)
        if status["settling"].any():
            self.tracker.spread_word(now)
        self._commit(seen - HOLD_SAMPLES)
        unsurveyed = learnt - self.schedule["surveyed"]
        exploring = unsurveyed and memory.levels["exploring"].any()
        if exploring or unsurveyed > min(GROWTH * self.schedule["surveyed"], SURVEY_SAMPLES[self._all_separable]):
            self.survey()
        if self.polishes:
            self._polish([output for output in stale if output in self.polishes], effort)
        wait = min(CHORE_SAMPLES, GROWTH * max(learnt, seen / CHORE_SAMPLES))
        due = seen - seen % BLOCK_SAMPLES + max(wait // BLOCK_SAMPLES, 1) * BLOCK_SAMPLES
        for output in status["tracking"].nonzero()[0]:
            due = min(due, seen + max(GROWTH * (seen - self.tracker.episodes["restart"][output]), QUICKEST_CHORES))
        memory.clock["chores_due"] = due
        return changes

    def _polish(self, stale: list[int], effort: float) -> None:
        learnt, schedule, tracks = self.memory.moments[0, 0], self.schedule, self.memory.kalman.tracks
        gap = min(max(SOLVE_GROWTH * schedule["solved"], self._gaps[0] * (learnt > CHORE_SAMPLES), 1), self._gaps[1])
        if tracks["surprise"].max() > SURPRISE:
            gap = max(gap / 10, self._gaps[0], 1)
        # While a step is suspected, nothing may delay the tracker's next estimate.
        suspected = self.tracker.episodes["suspected"].any()
        if (learnt - schedule["solved"]) * max(effort, LEAST_EFFORT) >= gap and not suspected:
            schedule["solved"] = learnt
            self.solve(list(self.polishes))
        elif stale or tracks["pending"].max() >= (MAX_PENDING if learnt < schedule["folded"] + FOLD_SAMPLES else 1):
            self.solve(stale)

    @property
    def _all_separable(self) -> bool:
        return bool(self.spread.separable.sum() == self._design.outputs["slopes"].sum())

    def _commit(self, until: int) -> None:
        """Hand the held samples up to this count to the polish and the replay store."""
        memory, held = self.memory, int(self.memory.clock["held"][0])
        count = int(np.searchsorted(memory.stamps[:held], until, "right"))
        if not count:
            return
        rows = np.arange(count)
        for output, polish in self.polishes.items():
            accumulate(
                self._design, output, memory.held, rows, self._scratch.point, self._scratch.row, polish.information
            )
        self.store(memory.held, rows)
        for array in (*memory.held, memory.stamps):
            array[: held - count] = array[count:held]
        memory.clock["held"] = held - count

    def store(self, samples: Samples, rows: Ints) -> None:
        memory = self.memory
        if len(memory.store.bucket):
            arguments = samples, rows, self._scratch.point, memory.seed, memory.store, int(memory.clock["stored"][0])
            memory.clock["stored"] = keep(self._design.tables, *arguments)

    def survey(self) -> None:
        """Bring up to date all that follows from the inputs' spread."""
        memory, layout = self.memory, self._layout
        new_samples, self.schedule["surveyed"] = memory.moments[0, 0] - self.schedule["surveyed"], memory.moments[0, 0]
        finest, separable = np.full(len(memory.quiet), np.inf), np.ones(len(memory.quiet), np.bool_)
        neutral = (layout.neutral - layout.centre) / layout.half_range
        for output, named in enumerate(self._named):
            chosen, gains = np.append(0, 1 + named), memory.surface.gains[output, named]
            moments, slopes = memory.moments[chosen][:, chosen], memory.surface.affine[output, 1 : len(chosen)] * gains
            resolutions = (np.sqrt(memory.levels["noise"][output]) + 1e-100) / (np.abs(slopes) + 1e-150)
            before = spread.Spread._make(table[output, named] for table in self.spread)
            found = spread.spread(moments, before, new_samples, resolutions)
            for table, row in zip(self.spread, found, strict=True):
                table[output, named] = row
            finest[named] = np.minimum(finest[named], np.where(found.separable, resolutions, np.inf))
            separable[named] &= found.separable
            memory.adam.whitening[output, : len(chosen), : len(chosen)] = spread.whitening(
                moments, gains, neutral[named]
            )
        memory.quiet[:] = quiet_levels(spread.deviations(memory.moments), finest)
        memory.explored[:] = spread.explored(memory.moments, separable)

    def _amplitude(self, output: int) -> float:
        level = self.memory.levels[output]
        return amplitude(float(np.sqrt(max(level["variance"], level["noise"]))), self.spread.deviation[output])

    def _mirror(self, output: int) -> bool:
        """Bring a polished output's splines in line with the signs of its gains. True if that changed them."""
        polish, level, changed = self.polishes.get(output), self.memory.levels[output], False
        gains, mean = self.memory.surface.gains[output], self.memory.kalman.mean[self._vector(output)].copy()
        least = REVERSED_GAIN + 3 * np.sqrt(self.tracker.estimates.gain_variance[output])
        for control in np.flatnonzero(np.where(self.mirrored[output], gains, -gains) > least).tolist():
            if polish is None or (matrix := mirror_matrix(self._layout, output, control)) is None:
                continue
            shift, (gram, _, totals) = matrix @ mean - mean, polish.information
            if self.mirrored[output, control] or shift @ gram @ shift > LOPSIDED**2 * level["variance"] * totals[0]:
                polish.transform(mean, matrix)
                mean, changed = mean + shift, True
                self.mirrored[output, control] ^= True
        return changed

    def _track(self, output: int, now: float) -> bool:
        """Refine the estimate of a change. True if what old samples say was changed."""
        memory, level = self.memory, self.memory.levels[output]
        was_settling = memory.status["settling"][output]
        variance = self.tracker.refine(output)
        age = memory.clock["seen"][0] - self.tracker.episodes["onset"][output]
        if was_settling and age >= MIRROR_AGE and self._mirror(output):
            self.tracker.begin_again(output, now)
            return True
        if not variance:
            return False
        kept = level["noise"] / (level["noise"] + 100 * variance)
        memory.store.samples.weight[:, output] *= kept
        for placed in self._layout.terms:
            if placed.output == output:
                memory.surface.mass[placed.local_span] *= kept
                memory.adam.steps[placed.cell_span] *= kept
        memory.adam.affine_steps[output] *= kept
        if output in self.polishes and memory.kalman.tracks["unit"][output]:
            unit = memory.kalman.tracks["unit"][output]
            self.polishes[output].loosen(memory.kalman.mean[self._vector(output)], variance, unit)
        return True

    def _vector(self, output: int) -> slice:
        place = self.memory.kalman.places[output]
        return slice(place["vector"], place["vector"] + place["size"])

    def solve(self, outputs: list[int], rounds: int | None = None) -> None:
        """Solve these outputs exactly, and fold the others' pending updates in, all into a new covariance."""
        memory, kalman = self.memory, self.memory.kalman
        covariance = np.empty_like(kalman.covariance)
        self.schedule["folded"] = memory.moments[0, 0]
        for output, polish in self.polishes.items():
            (size, _, start), track = kalman.places[output], kalman.tracks[output]
            old, new = (flat[start : start + size**2].reshape(size, size) for flat in (kalman.covariance, covariance))
            if output in outputs and self._amplitude(output) > 0:
                self._solve_one(output, polish, rounds or (CHEAP_ROUNDS if size <= CHEAP_SIZE else 1), new)
            elif track["pending"]:
                pending = kalman.pending[: track["pending"], self._vector(output)]
                np.subtract(old, np.matmul(pending.T, pending.copy(), out=new), out=new)
            else:
                new[:] = old
            track["pending"] = 0
        self.memory = memory._replace(kalman=kalman._replace(covariance=covariance))

    def _solve_one(self, output: int, polish: Polish, rounds: int, covariance: Floats) -> None:
        memory, scratch, track = self.memory, self._scratch, self.memory.kalman.tracks[output]
        information, rows = polish.information.copy(), np.arange(memory.clock["held"][0])
        accumulate(self._design, output, memory.held, rows, scratch.point, scratch.row, information)
        level, size = memory.levels[output], self._amplitude(output)
        correlation = level["correlation"] = min(noise_correlation(level), 1 + level["count"] / LEAST_INDEPENDENT)
        posterior = polish.solve(information, level, size, rounds, covariance)
        memory.kalman.mean[self._vector(output)] = posterior.mean
        memory.kalman.block_row[self._vector(output)] = track["weight"] = track["target"] = 0.0  # all in the solve
        track["unit"], track["surprise"] = posterior.noise * correlation, 0.0
        adopt(self._design, memory.surface, self._passes, output, posterior.mean)
        memory.status["polished_since"][output] = 1

    def evidence(self) -> Evidence:
        amplitudes = np.array([self._amplitude(output) or 1.0 for output in range(len(self._named))])
        return gather(self.memory, self.tracker, self.spread, amplitudes, self._blocks)
