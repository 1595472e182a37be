"""Follows a change from its alarm until the coarse level can take over its gains and offsets.

Meanwhile nothing is learnt, since it is not yet known what the samples are samples of.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.learn import tuning
from loftline.learn.coarse.rows import drop_oldest, held
from loftline.learn.estimator import Estimator
from loftline.learn.faults import local_gains
from loftline.learn.faults.calibration import Calibration, shows_trends
from loftline.learn.faults.detector import AGE, MISFIT
from loftline.learn.faults.episode import Episode
from loftline.learn.faults.hypotheses import Explanation
from loftline.learn.faults.recovery import Recovery
from loftline.learn.hold import take_back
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
NOISES = "noise", "usual_scatter", "usual"


class Finding(NamedTuple):
    kind: str
    outputs: list[int]
    control: int | None
    gain: float | None
    revision: bool = False  # it replaces the last finding about the system


class Tracker:
    def __init__(self, work: Work, estimator: Estimator, calibration: Calibration, deviations: Floats) -> None:
        """`deviations`, of each output's scaled inputs, is kept current by the caller."""
        self._work, self._estimator, self._calibration, self._deviations = work, estimator, calibration, deviations
        self._episode, self.recovery = Episode(estimator.basis.fine, work), Recovery(work, estimator)
        self._status, self._announced = np.zeros(1, STATUS), np.ones(work.changes.gains.shape[1])
        self._noise = np.zeros((2, len(NOISES), len(work.scales)))  # at the last two reviews
        self.variance = np.zeros(work.detector.slack.shape)  # of each signature's change, while it is tracked

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"status": self._status, "announced": self._announced, "noise": self._noise, "variance": self.variance}
        return own | self._episode.arrays() | self.recovery.arrays()

    def remember_noise(self) -> None:
        """A change swells it before the alarm comes."""
        self._noise[:] = self._noise[1], [self._work.scales[name] for name in NOISES]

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
        gains = self._mean_gains(work.changes.gains[:, self._episode.controls] + self._gain_part(self._episode.before))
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
        after = (before + self._mean_gains(self._gain_part(found.mean))) * np.where(before < 0, -1, 1)
        feigned = np.flatnonzero((after < 0) & (-after < np.minimum(bias, tuning.MOST_FEIGNED_REVERSAL)))
        columns = found.mean.shape[1] - len(controls) + feigned
        found.mean[:, columns] = np.copysign(after, before)[feigned] - before[feigned]
        found.covariance[:, columns, columns] += (2 * after[feigned]) ** 2
        return found

    def _dismiss(self, source: Source, found: Explanation, gains: Floats, doubt: float, refuted: bool) -> None:
        """End the episode with nothing changed. The model stays in doubt by this share of what was found."""
        self._doubt(found, doubt)
        self._serve(found.dismissed())
        self._status["again"] = self._must_mirror(gains, np.zeros(len(gains)))
        self._end(source, found.dismissed(), gains, refuted)
        self._estimator.follow_solves(renewed=True)

    def _accept(self, source: Source, found: Explanation, before: Floats) -> None:
        """Serve the explanation, and end the episode if it has settled."""
        self._serve(found)
        gains = before + self._mean_gains(self._gain_part(found.mean))
        deviations = np.sqrt(self._mean_gains(self._gain_part(found.covariance.diagonal(0, 1, 2))))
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
        if refuted or self._status["recurrences"][0] >= tuning.MOST_RECURRENCES:
            self._calibration.distrust(found.shows)
        self._announced[self._episode.controls] = gains
        self._hand_over(found)
        self._close(source)

    def _controls_only_jitter(self, source: Source) -> bool:
        """After a manoeuvre the gate takes seconds to close. Meanwhile, answers to noise add up to a slow alarm."""
        controls, recent = self._episode.controls, source.past.x[: max(source.past.rows.item(), 1)]
        motion = recent[:, controls].std(axis=0) / self._estimator.basis.fine.half_range[controls]
        return bool(len(controls) and (motion < self._work.excitation.quiet[controls]).all())

    def _gain_part(self, by_regressor: Floats) -> Floats:
        return by_regressor[:, by_regressor.shape[1] - len(self._episode.controls) :]

    def _mean_gains(self, by_output: Floats) -> Floats:
        """Over the outputs, by how much each control matters to them."""
        return np.asarray((by_output * self._estimator.shares()[:, self._episode.controls]).sum(axis=0))

    def _answer(self, source: Source, onset: int) -> None:
        """Learn all that came before the onset, and nothing since."""
        work, solver, status = self._work, self._estimator.solver, self._status[0]
        since, seen, rate = source.onsets.onsets["seen"][onset], work.clock["seen"].item(), work.clock["rate"].item()
        before = int(np.searchsorted(held(work.rows).blocks["seen"], since, "right"))
        solver.commit(sure := min(before, self._estimator.ripe_rows()), rate)  # the onset may have been sooner
        drop_oldest(work.rows, before - sure)
        held(work.rows).blocks["moving"] = 0
        solver.renew(range(len(self.variance)), self._estimator.learnt, rounds=1)
        take_back(work.hold)
        for name, noise in zip(NOISES, np.abs(self._noise[0]), strict=True):
            work.scales[name] = np.minimum(work.scales[name], np.where(noise > 0, 2 * noise, np.inf))
        work.scales["local"] = np.minimum(work.scales["local"], tuning.WILD * work.scales["usual"])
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
        work.detector.alarm[0], work.detector.doubt[:], work.detector.trend[:] = 0, 0.0, 0.0
        local_gains.forget(work.local_gains, self._episode.controls)
        work.changes.tracking[0], self._status["began"] = True, work.clock["seen"]
        here = ((work.scratch.aligned - layout.centre) / layout.half_range).clip(-tuning.FAR, tuning.FAR)
        self._episode.begin(source, work.detector.units, here)

    def _report(self, found: Explanation, denied: bool, before: Floats) -> list[Finding]:
        status, change = self._status[0], self._mean_gains(self._gain_part(found.mean))
        variance = self._mean_gains(self._gain_part(found.covariance.diagonal(0, 1, 2)))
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

    def _doubt(self, found: Explanation, share: float) -> None:
        """The change does not hold everywhere, so the model is wrong by this share of it."""
        for output, own in enumerate(self._episode.regressors):
            misfit = self._work.detector.misfit[output, MISFIT, : len(own)]
            np.maximum(misfit, (share * found.mean[output, own]) ** 2, out=misfit)
        self._calibration.update_slack()

    def _hand_over(self, found: Explanation) -> None:
        """Linearise about the new gains and offsets. What is left unknown of them is the coarse level's prior."""
        work, solver, episode = self._work, self._estimator.solver, self._episode
        for output, (equations, own) in enumerate(zip(solver.equations, episode.regressors, strict=True)):
            (change, covariance), before = episode.uncentred(found, output), solver.means[output].copy()
            before[equations.change], head = episode.before[output, own], equations.head
            controls = episode.controls[own[head:] - 1 - len(self._announced)]
            covariance += solver.matrix(output)[equations.change, equations.change]
            if self._status["again"][0]:  # the offsets were making up for what the mirror will mend
                change[:head] = covariance[:head] = covariance[:, :head] = 0.0
            elif variance := self._reshaped(found, output):
                self.recovery.inflations[output], covariance[:] = variance, 0.0
                if self._is_no_gain(found, output):  # splines behind a gain near 0 could learn nothing
                    gains = work.changes.gains[output, controls] + episode.before[output, own[head:]]
                    weakest = np.copysign(tuning.LEARNABLE_GAIN, gains + (gains == 0))
                    too_weak = np.abs(gains + change[head:]) < tuning.LEARNABLE_GAIN
                    change[head:] = np.where(too_weak, weakest - gains, change[head:])
                if self._is_no_gain(found, output) or not self._status["sudden"][0]:
                    self._doubt(found, tuning.RESHAPED_MISFIT)
            # A gain and a slope that are both in doubt would multiply. The slope can follow alone.
            slopes, variances = self._estimator.slopes[output], self._estimator.slope_variance[output]
            vague = head + np.flatnonzero((variances > (tuning.VAGUE_SLOPE * slopes) ** 2)[controls])
            covariance[vague] = covariance[:, vague] = 0.0
            total = episode.before[output, own] + change
            work.changes.offsets[output, :head] += total[:head]
            work.changes.gains[output, controls] += total[head:]
            if self._status["recurrences"][0] and not self._status["sequel"][0] and found.shows[output]:
                # A weakened control is the likeliest cause of more trouble, and then it is more than weakened.
                lost = tuning.RESHAPED_MISFIT * (1 - np.abs(work.changes.gains[output, controls])).clip(0)
                misfit = work.detector.misfit[output, MISFIT, head : len(own)]
                np.maximum(misfit, lost**2, out=misfit)
            equations.free_change(before, 0 * change, covariance)
            solver.set_mean(output, 0 * change, equations.change)
        work.clock["reviewed"] = max(work.clock["seen"].item() - int(tuning.REVIEW_S * work.clock["rate"].item()), 0)
        work.detector.misfit[:, AGE] = np.minimum(work.detector.misfit[:, AGE], tuning.MISFIT_MEMORY_S)
        work.first_stage.sums[:] *= tuning.FIRST_STAGE_KEPT
        self._status["closing"] = True

    def _is_no_gain(self, found: Explanation, output: int) -> bool:
        recurs = self._status["recurrences"][0] >= tuning.MOST_RECURRENCES and found.shows[output]
        return bool(recurs or self._episode.excess(found)[output] > tuning.UNEXPLAINED)

    def _reshaped(self, found: Explanation, output: int) -> float:
        """The variance of the change that was no gain, if that is worth relearning the splines for."""
        scale, spreads = self._work.scales[output], self._deviations[output]
        change, controls = found.mean[output], self._episode.controls
        variance = change[0] ** 2 + ((change[1 : 1 + len(spreads)] * spreads) ** 2).sum()
        if self._episode.excess(found)[output] > tuning.UNEXPLAINED:
            variance += max(scale["recent_noise"] - scale["noise"], 0.0)
        by_gains = ((change[1 + len(spreads) :] * (self._estimator.slopes[output] * spreads)[controls]) ** 2).sum()
        if self._is_no_gain(found, output) or not self._status["sudden"][0]:  # ice grows slowly, and not everywhere
            variance += tuning.RESHAPED_MISFIT**2 * by_gains
        of_output, of_change = tuning.RESHAPED_SHARES
        return float(variance * (variance > max(of_output**2 * scale["variance"], of_change**2 * by_gains)))

    def _close(self, source: Source) -> None:
        work, status = self._work, self._status[0]
        work.rows.filled[0] = 0
        if not self.recovery.work_off():
            return
        self._estimator.solver.renew(range(len(self.variance)), self._estimator.learnt, rounds=1)
        self._estimator.follow_solves(renewed=True)
        work.clock["epoch"] += 1
        self.variance[:], work.changes.tracking[0] = 0.0, False
        status["closing"], status["ended"] = False, work.clock["seen"].item()
        if status["again"]:
            self._begin(source)

    def follow_drift(self) -> tuple[list[int], list[Finding]]:
        """Process noise, as large as the change that has lasted. Returns the outputs that need a solve."""
        work, solver = self._work, self._estimator.solver
        if not shows_trends(work.clock):
            return [], []
        drift = self._calibration.take_drift()
        stale = np.flatnonzero(drift.any(axis=1)).tolist()
        for output in stale:
            equations, count = solver.equations[output], len(self._episode.regressors[output])
            drifted = self._episode.regressors[output][drift[output, :count] != 0] - 1 - len(self._announced)
            local_gains.forget(work.local_gains, self._episode.controls[drifted[drifted >= 0]])
            steps = np.diag(drift[output, :count])
            steps[0, 1:] = -work.detector.centres[output, 1:count] * drift[output, 1:count]
            covariance = solver.matrix(output)[equations.change, equations.change] + steps @ steps.T
            equations.free_change(solver.means[output], solver.means[output][equations.change], covariance)
        controls = self._episode.controls
        gains = self._mean_gains(self._estimator.gains()[:, controls]) if stale else self._announced[controls]
        findings = []
        for number in np.flatnonzero(np.abs(gains - self._announced[controls]) > tuning.CLEAR_GAIN_CHANGE):
            control, self._announced[controls[number]] = int(controls[number]), gains[number]
            outputs = np.flatnonzero(self._estimator.shares()[:, control]).tolist()
            findings.append(Finding("gradual", outputs, control, float(gains[number])))
        return stale, findings

    def take_over(self, variances: Floats) -> None:
        """Start from the gains in force, and from what another learner left unresolved, by output and signature."""
        solver = self._estimator.solver
        for equations, own, variance in zip(solver.equations, self._episode.regressors, variances, strict=True):
            equations.extra[: len(own), : len(own)] = np.diag(variance[: len(own)])
        self._announced[self._episode.controls] = self._mean_gains(self._work.changes.gains[:, self._episode.controls])
