"""The periodic updates: what is done every so many samples outside the compiled loop, and in what order."""

from loftline import dab
from loftline.basis.design import Design
from loftline.conditioning import rise_time
from loftline.learn import tuning
from loftline.learn.clock import update_rate
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.estimator import Estimator
from loftline.learn.faults.recovery import Recovery
from loftline.learn.faults.tracker import Tracker
from loftline.learn.hold import take_back
from loftline.learn.noise.excitation import ExcitationMonitor
from loftline.learn.state import new_work
from loftline.packed import Packed


class Updates:
    """It holds the loop's state, and each part that acts between the loop's calls."""

    def __init__(self, basis: CoarseBasis, design: Design, smoother: dab.Smoother) -> None:
        self.work = work = new_work(basis, design)
        self.packed = Packed(work)
        self.monitor = ExcitationMonitor(basis.fine, work.excitation, work.statistics)
        self.estimator = Estimator(basis, self.packed, self.monitor, smoother)
        deviations, rise = self.monitor.motion.deviation, rise_time(basis.fine.spec)
        self.tracker = Tracker(design, work.faults, work.statistics, work.clock, deviations, rise)
        self.recovery = Recovery(work.faults, work.statistics, self.tracker, self.estimator)
        self.monitor.update(self.estimator.slopes())

    def run(self, effort: float, now: float) -> dict[int, list[int]]:
        """Returns the outputs in which a change has just become certain, by its kind."""
        work, status = self.work, self.work.faults.status
        update_rate(work.clock[0])
        self.estimator.commit()
        changes: dict[int, list[int]] = {}
        stale, troubled = [], (status["alarm"] | status["tracking"]).nonzero()[0].tolist()
        self.recovery.renew_allowance()
        for output in troubled:
            if kind := self.tracker.answer(output, now):
                changes.setdefault(kind, []).append(output)
                take_back(work.hold, output)
            if (status["tracking"][output] and self.recovery.follow(output, now)) or kind:
                stale.append(output)
        if troubled and status["settling"].any():
            self.tracker.spread_word(now)
        if self.monitor.is_due(work.clock["rate"].item(), any(work.faults.predictive["exploring"].tolist())):
            self.monitor.update(self.estimator.slopes())
        # While a step is suspected, nothing may delay the tracker's next estimate. A recovery has cost enough.
        busy = self.recovery.spent or any(self.tracker.episodes["suspected"].tolist())
        self.estimator.keep_up(stale, effort, may_solve=not busy)
        work.clock["updates_due"] = self._next_due()
        return changes

    def _next_due(self) -> float:
        """After the start or an alarm, they come whenever the samples since have grown by a share."""
        seen, rate, block = self.work.clock["seen"].item(), self.work.clock["rate"].item(), tuning.BLOCK_SAMPLES
        longest = min(tuning.UPDATE_SAMPLES, tuning.UPDATE_S * rate)
        wait = min(longest, tuning.GROWTH * max(self.monitor.learnt, seen / longest))
        due: float = seen - seen % block + max(wait // block, 1) * block
        for output in self.work.faults.status["tracking"].nonzero()[0]:
            due = min(due, seen + max(tuning.GROWTH * (seen - self.tracker.episodes["restart"][output]), 1))
        return due
