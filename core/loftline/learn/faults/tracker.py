"""Follows a change from its alarm until the estimator can take over its gains and offsets.

Meanwhile nothing is learnt, since it is not yet known what the samples are samples of.
"""

import numpy as np

from loftline.arrays import Floats
from loftline.learn import hold, rows, tuning
from loftline.learn.clock import restart_filters, review_soon
from loftline.learn.estimator.periodic import Estimator
from loftline.learn.faults import local_gains
from loftline.learn.faults.calibration import Calibration
from loftline.learn.faults.changes import set_tracking
from loftline.learn.faults.drift import Drift
from loftline.learn.faults.episode import Episode
from loftline.learn.faults.findings import Finding
from loftline.learn.faults.handover import Circumstances, Handover
from loftline.learn.faults.hypotheses import Explanation
from loftline.learn.faults.recovery import Recovery
from loftline.learn.noise.model import NoiseModel
from loftline.learn.source import Source
from loftline.learn.state import Work

STATUS = np.dtype(
    [
        ("began", "i8"),  # clock counts: of the alarm,
        ("ended", "i8"),  # and of the last episode's end
        ("recurrences", "i8"),  # episodes that have followed each other closely
        ("sudden", "?"),
        ("announced", "?"),
        ("sequel", "?"),  # it may only be mending what the last episode left
        ("again", "?"),  # the splines are being mirrored, after which the change is estimated again
        ("closing", "?"),
    ]
)


class Tracker:
    def __init__(
        self, work: Work, estimator: Estimator, noise: NoiseModel, calibration: Calibration, deviations: Floats
    ) -> None:
        """`deviations`, of each output's scaled inputs, is kept current by the caller."""
        self._work, self._estimator, self._noise, self._calibration = work, estimator, noise, calibration
        self._episode = episode = Episode(estimator.basis.fine.spec, work, estimator)
        self.recovery, self.drift = Recovery(work, estimator, noise), Drift(work, estimator, calibration, episode)
        self._handover = Handover(work, estimator, calibration, episode, self.recovery, deviations)
        self._status = np.zeros(1, STATUS)
        self.variance = np.zeros(work.detector.slack.shape)  # of each signature's change, while it is tracked

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"status": self._status, "variance": self.variance}
        return own | self._episode.arrays() | self.recovery.arrays() | self.drift.arrays()

    @property
    def wait(self) -> float:
        """Samples until the next estimate is due."""
        status, seen = self._status[0], self._work.clock["seen"].item()
        return tuning.RECOVERY_SAMPLES if status["closing"] else max(tuning.GROWTH * (seen - status["began"]), 1)

    @property
    def _age(self) -> float:
        """Seconds since the alarm."""
        return float((self._work.clock["seen"] - self._status["began"]).item() / self._work.clock["rate"].item())

    def follow(self, source: Source) -> list[Finding]:
        """At an alarm, and at each periodic update until the episode has ended."""
        work, status = self._work, self._status[0]
        if status["closing"]:
            self._close(source)
            return []
        if onset := work.detector.alarm.item():
            # Wild samples are left out until they are believed, so to the filters such a change has only just begun.
            believed = source.watches["believed"].any()
            self._answer(source, int(source.onsets.onsets["start"].argmax()) if believed else onset - 1)
        else:
            self._episode.take_rows(source)
        gains = self._mean_gains(work.changes.gains[:, self._episode.controls]) + self._gains_in(self._episode.before)
        found, denied = self._episode.explain(work.changes.limits[:, self._episode.controls] - gains)
        found = self._without_feigned_reversals(found, gains)
        if not (status["announced"] or status["sudden"]) and self._controls_only_jitter(source):
            refuted = self._episode.has_passed(found.dismissed(), self._age)
            self._dismiss(source, found, gains, doubt=0.0, refuted=refuted)
            return []
        findings = self._report(found, denied, gains)
        refuted = not status["announced"] and self._episode.has_passed(found, self._age)
        if denied or refuted:
            self._dismiss(source, found, gains, 1.0 if denied else tuning.RESHAPED_MISFIT, refuted)
        else:
            self._accept(source, found, gains)
        return findings

    def _without_feigned_reversals(self, found: Explanation, before: Floats) -> Explanation:
        """A weak control that answers gusts seems to cause them, and a loop that believed so would run onto its stop.

        So a reversal that feedback could feign is served with the old sign, and the difference goes into the variance.
        """
        controls, estimator = self._episode.controls, self._estimator
        bias = self._mean_gains((estimator.worst_bias() / (np.abs(estimator.slopes) + 1e-300))[:, controls])
        after = (before + self._gains_in(found.mean)) * np.where(before < 0, -1, 1)
        feigned = np.flatnonzero((after < 0) & (-after < np.minimum(bias, tuning.MOST_FEIGNED_REVERSAL)))
        columns = found.mean.shape[1] - len(controls) + feigned
        if not len(feigned):
            return found
        mean, covariance = found.mean.copy(), found.covariance.copy()
        mean[:, columns] = np.copysign(after, before)[feigned] - before[feigned]
        covariance[:, columns, columns] += (2 * after[feigned]) ** 2
        return found._replace(mean=mean, covariance=covariance)

    def _dismiss(self, source: Source, found: Explanation, gains: Floats, doubt: float, refuted: bool) -> None:
        """End the episode with nothing changed. The model stays in doubt by this share of what was found."""
        self._handover.doubt(found, doubt)
        self._serve(found.dismissed())
        self._status["again"] = self._must_mirror(gains, np.zeros(len(gains)))
        self._end(source, found.dismissed(), gains, refuted)
        self._estimator.follow_solves(renewed=True)

    def _accept(self, source: Source, found: Explanation, before: Floats) -> None:
        """Serve the explanation, and end the episode if it has settled."""
        self._serve(found)
        gains = before + self._gains_in(found.mean)
        deviations = np.sqrt(self._gains_in(found.covariance.diagonal(0, 1, 2)))
        self._status["again"] = again = self._must_mirror(gains, deviations)
        known = found.certainty > tuning.CERTAIN and (deviations[list(found.controls)] < tuning.SETTLED_GAIN).all()
        undecided = self._episode.is_large(found) and not self._episode.confirmed
        if again or self._age >= tuning.SETTLING_S[undecided or not known]:
            self._end(source, found, gains, refuted=False)
        self._estimator.follow_solves(renewed=True)

    def _serve(self, found: Explanation) -> None:
        for output, own in enumerate(self._episode.regressors):
            change, covariance = self._episode.uncentred(found, output)
            which = self._estimator.solver.equations[output].change
            self._estimator.solver.set_mean(output, self._episode.before[output, own] + change, which)
            self.variance[output, : len(own)] = covariance.diagonal()

    def _must_mirror(self, gains: Floats, deviations: Floats) -> bool:
        ripe = self._episode.confirmed and self._age >= tuning.MIRROR_AGE_S
        return ripe and self.recovery.plan_mirrors(gains, deviations)

    def _end(self, source: Source, found: Explanation, gains: Floats, refuted: bool) -> None:
        status = self._status[0]
        recurring = status["recurrences"] >= tuning.MOST_RECURRENCES
        if refuted or recurring:
            self._calibration.distrust(found.shows)
        self.drift.count_from(gains)
        relapse = status["recurrences"] > 0 and not status["sequel"]
        self._handover.run(found, Circumstances(status["sudden"], status["again"], relapse, recurring))
        review_soon(self._work.clock[0])
        self._calibration.follow_change()
        self._noise.forget_loop()
        status["closing"] = True
        self._close(source)

    def _controls_only_jitter(self, source: Source) -> bool:
        """After a manoeuvre the gate takes seconds to close. Meanwhile, answers to noise add up to a slow alarm."""
        controls, recent = self._episode.controls, source.past.x[: max(source.past.rows.item(), 1)]
        motion = recent[:, controls].std(axis=0) / self._estimator.basis.fine.half_range[controls]
        return bool(len(controls) and (motion < self._work.excitation.quiet[controls]).all())

    def _mean_gains(self, by_output: Floats) -> Floats:
        return self._estimator.mean_gains(by_output, self._episode.controls)

    def _gains_in(self, by_regressor: Floats) -> Floats:
        return self._mean_gains(self._episode.gain_part(by_regressor))

    def _answer(self, source: Source, onset: int) -> None:
        """Learn all that came before the onset, and nothing since."""
        work, solver, status = self._work, self._estimator.solver, self._status[0]
        since, seen, rate = source.onsets.onsets["seen"][onset], work.clock["seen"].item(), work.clock["rate"].item()
        before = int(np.searchsorted(rows.held(work.rows).blocks["seen"], since, "right"))
        solver.commit(sure := min(before, self._estimator.ripe_rows()), rate)  # the onset may have been sooner
        rows.drop_oldest(work.rows, before - sure)
        rows.take_back(work.rows)
        solver.renew(range(len(self.variance)), self._estimator.learnt, rounds=1)
        hold.take_back(work.hold)
        self._noise.fall_back()
        status["sudden"], status["announced"] = seen - since <= tuning.HOLD_S * rate, False
        status["sequel"] = status["ended"] > 0 and since - status["ended"] < tuning.SAME_FAULT_S * rate
        recurring = status["ended"] > 0 and seen - status["ended"] < tuning.RECURRING_S * rate
        status["recurrences"] = (status["recurrences"] + 1) * recurring
        alarmed = source.onsets.onsets[number := work.detector.alarm.item() - 1]
        self._episode.judge_alarm(source.onsets.sums[number], alarmed["ratio"], (seen - alarmed["seen"]) / rate)
        self._begin(source)
        self._episode.take_rows(source, onset)

    def _begin(self, source: Source) -> None:
        work, layout = self._work, self._estimator.basis.fine
        self._calibration.acknowledge()
        local_gains.forget(work.local_gains, self._episode.controls)
        set_tracking(work.changes, True)
        self._status["began"] = work.clock["seen"]
        here = ((work.scratch.aligned - layout.centre) / layout.half_range).clip(-tuning.FAR, tuning.FAR)
        self._episode.begin(source, work.detector.units, here)

    def _report(self, found: Explanation, denied: bool, before: Floats) -> list[Finding]:
        status, change = self._status[0], self._gains_in(found.mean)
        variance = self._gains_in(found.covariance.diagonal(0, 1, 2))
        clear = np.abs(change) > np.maximum(tuning.CLEAR_GAIN_CHANGE, tuning.CLEAR_DEVIATIONS * np.sqrt(variance))
        if status["sequel"] and not status["announced"] and (denied or not clear.any()):
            return []
        # Later, the flight has moved on while nothing was learnt, so errors are no news.
        early = self._age < tuning.SETTLING_S[0]
        large = self._episode.confirmed and (clear.any() or (early and self._episode.is_large(found)))
        if not (status["announced"] or denied or large or (early and self._episode.defies(found))):
            return []
        control = gain = None
        if changed := [k for k in found.controls if abs(change[k]) > tuning.SETTLED_GAIN]:
            number = max(changed, key=lambda k: abs(change[k]) / (np.sqrt(variance[k]) + tuning.SETTLED_GAIN))
            control, gain = int(self._episode.controls[number]), float(before[number] + change[number])
        kind = "contradiction" if denied else "sudden" if status["sudden"] else "gradual"
        finding = Finding(kind, np.flatnonzero(found.shows).tolist(), control, gain, bool(status["announced"]))
        status["announced"] = True
        return [finding]

    def _close(self, source: Source) -> None:
        work, status = self._work, self._status[0]
        rows.clear(work.rows)
        if not self.recovery.work_off():
            return
        self._estimator.solver.renew(range(len(self.variance)), self._estimator.learnt, rounds=1)
        self._estimator.follow_solves(renewed=True)
        restart_filters(work.clock[0])
        set_tracking(work.changes, False)
        self.variance[:] = 0.0
        status["closing"], status["ended"] = False, work.clock["seen"].item()
        if status["again"]:
            self._begin(source)

    def take_over(self, variances: Floats) -> None:
        """Start from the gains in force, and from what another learner left unresolved, by output and signature."""
        solver = self._estimator.solver
        for equations, own, variance in zip(solver.equations, self._episode.regressors, variances, strict=True):
            equations.set_prior(np.r_[equations.change], np.zeros(len(own)), np.diag(variance[: len(own)]))
        self.drift.count_from(self._mean_gains(self._work.changes.gains[:, self._episode.controls]))
