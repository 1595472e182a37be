"""What is done every so many samples outside the compiled loop, in what order, and when it is next due."""

import numpy as np

from loftline.basis.layout import Layout
from loftline.conditioning import rise_time
from loftline.learn.doubts import Doubter
from loftline.learn.held import release_held
from loftline.learn.recovery import Recovery
from loftline.learn.solver import Solver
from loftline.learn.state import BLOCK_SAMPLES, CHORE_SAMPLES, HOLD_SAMPLES, Work
from loftline.learn.surveyor import Surveyor
from loftline.learn.tangles import Tangles
from loftline.learn.tracker import Tracker
from loftline.learn.trust import Evidence
from loftline.packed import Packed

GROWTH = 0.2  # after the start or an alarm, chores come when the samples since have grown by this share
QUICKEST_CHORES = 1  # samples, just after an alarm

SCHEDULE = np.dtype([(name, "f8") for name in ("solved", "folded", "surveyed")])  # counts of samples learnt


class Chores:
    def __init__(self, layout: Layout, work: Packed[Work]) -> None:
        self.work, self.memory = work, work.value.memory
        self.schedule = np.zeros((), SCHEDULE)
        self.surveyor = Surveyor(layout, self.memory, self.schedule)
        self.solver = Solver(layout, work, self.surveyor, self.schedule)
        self.tracker = Tracker(work.value.design, self.memory, self.surveyor.spread.deviation, rise_time(layout.spec))
        self.recovery = Recovery(layout, self.memory, self.tracker, self.solver.polishes)
        self.tangles = Tangles(layout, self.memory, self.surveyor)
        self._doubter = Doubter(layout, work, self.surveyor, self.tracker.estimates, self.tangles)

    def run(self, effort: float, now: float) -> dict[int, list[int]]:
        """Returns the outputs in which a change has just become certain, by its kind."""
        memory, status = self.memory, self.memory.status
        seen = int(memory.clock["seen"][0])
        changes: dict[int, list[int]] = {}
        stale, troubled = [], (status["alarm"] | status["tracking"]).nonzero()[0].tolist()
        for output in troubled:
            if kind := self.tracker.answer(output, now):
                changes.setdefault(kind, []).append(output)
                memory.held.weight[memory.stamps > seen - HOLD_SAMPLES, output] = 0.0
            if (status["tracking"][output] and self.recovery.follow(output, now)) or kind:
                stale.append(output)
        if troubled and status["settling"].any():
            self.tracker.spread_word(now)
        if old := int(memory.stamps[: memory.clock["held"][0]].searchsorted(seen - HOLD_SAMPLES, "right")):
            self.solver.commit(old)
            release_held(self.work, old)
        if self.surveyor.is_due():
            self.surveyor.survey()
        self.tangles.keep_up()
        if polishes := self.solver.polishes:
            suspected = any(self.tracker.episodes["suspected"].tolist())
            self.solver.keep_up([output for output in stale if output in polishes], effort, suspected)
        memory.clock["chores_due"] = self._next_due(seen)
        return changes

    def _next_due(self, seen: int) -> float:
        wait = min(CHORE_SAMPLES, GROWTH * max(self.memory.moments.item(0), seen / CHORE_SAMPLES))
        due: float = seen - seen % BLOCK_SAMPLES + max(wait // BLOCK_SAMPLES, 1) * BLOCK_SAMPLES
        for output in self.memory.status["tracking"].nonzero()[0]:
            due = min(due, seen + max(GROWTH * (seen - self.tracker.episodes["restart"][output]), QUICKEST_CHORES))
        return due

    def evidence(self) -> Evidence:
        return self._doubter.gather(self.solver.covariance)
