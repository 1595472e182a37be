"""The fast tracker: after an alarm it corrects an output's gains, bias and slopes over the whole envelope.

While a change *settles*, its samples teach the splines nothing, since the gains to tag them with are not yet known.
The tracker then goes on refining its estimate beside the splines, and closes once every gain is resolved.
"""

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.design import Design
from loftline.learn import tuning
from loftline.learn.faults.detector import clear_windows
from loftline.learn.faults.estimates import Estimates
from loftline.learn.faults.regression import PLAIN, track
from loftline.learn.faults.watch import GRADUAL, SUDDEN, SUSPECTED, Faults
from loftline.learn.noise.residuals import expect_residuals, noise_correlation, weight_among_recent

EPISODE = np.dtype(
    [
        ("onset", "f8"),  # in samples seen
        ("restart", "f8"),  # likewise: the last alarm
        ("time", "f8"),  # of the onset, in s
        ("suspected", "f8"),  # the signed size of a step that is not yet confirmed
        ("conflicts", "f8"),  # times that earlier samples were dropped
        ("rising", "?"),  # the low-pass has not yet risen to the step
        ("young", "?"),  # the controls have not yet had time to answer a change in a filtered stream
        ("silent", "?"),  # begun on another output's word, and not yet announced
    ]
)


class Tracker:
    def __init__(
        self, design: Design, faults: Faults, statistics: Records, clock: Records, deviations: Floats, rise: float
    ) -> None:
        """`deviations`, of each output's inputs, is kept current by the caller. `rise` is the low-pass's, in s."""
        self._design, self._faults, self._statistics, self._clock, self._rise = design, faults, statistics, clock, rise
        self.estimates = estimates = Estimates(design, faults, statistics, clock, deviations)
        self.episodes, regression = np.zeros(len(statistics), EPISODE), faults.regression
        self._before = np.zeros_like(regression.gram)  # the samples before an alarm that is on trial
        own = self.episodes, estimates.gain_change, estimates.gain_variance, estimates.slope_variance
        shared = faults.offsets, faults.gains, regression.applied, regression.gram, regression.slow
        self._undoable = *own, faults.status["tracking"], *shared
        self._undo = tuple(array.copy() for array in self._undoable)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"episodes": self.episodes, "gain_change": self.estimates.gain_change, "before": self._before}
        return own | {f"undo.{k}": array for k, array in enumerate(self._undo)}

    @property
    def _seen(self) -> int:
        return int(self._clock["seen"][0])

    def seconds_since(self, seen: Floats) -> Floats:
        seconds: Floats = (self._seen - seen) / self._clock["rate"].item()
        return seconds

    def answer(self, output: int, now: float) -> int:
        """Deal with an output's alarm or suspicion. Returns SUDDEN or GRADUAL if a new change is now certain."""
        faults, episode, status = self._faults, self.episodes[output], self._faults.status[output]
        alarm, status["alarm"] = int(status["alarm"]), 0
        episode["rising"] &= 0 <= now - episode["time"] < self._rise
        episode["young"] &= 0 <= now - episode["time"] < tuning.YOUNG_RISES * self._rise
        if episode["suspected"]:
            wait = tuning.CONFIRMING_SAMPLES[self._rise > 0]
            return self._confirm(output) if self._seen >= episode["onset"] + wait else 0
        if alarm:
            clear_windows(faults.detector, output)
            if not status["settling"]:
                self._start(output, alarm, now)
                return 0 if alarm == SUSPECTED else alarm
            if not self._before[output, PLAIN, 0, 0] and episode["conflicts"] < tuning.MAX_CONFLICTS:
                self._before[output], episode["restart"] = faults.regression.gram[output], self._seen
        if episode["silent"] and (alarm or self.estimates.clear_changes()[output].any()):
            episode["silent"] = False
            return SUDDEN
        return 0

    def spread_word(self, now: float) -> None:
        """Start tracking, silently, each other output that names a control which has just failed."""
        episodes, settling = self.episodes, self._faults.status["settling"] != 0
        ages = self.seconds_since(episodes["onset"])
        fresh = settling & (ages < tuning.SETTLING_S[0]) & (episodes["suspected"] == 0)
        if not (failed := self.estimates.clear_changes()[fresh].any(axis=0)).any():
            return
        for output in (~settling & (ages > tuning.SAME_FAULT_S)).nonzero()[0]:
            if failed[self._design.controls[output, : self._design.outputs[output]["controls"]]].any():
                self._start(output, GRADUAL, now)
                episodes[output]["silent"] = True

    def begin_again(self, output: int, now: float) -> None:
        """The model was changed under the estimate. Keep its gains, and find the rest afresh."""
        applied = self._faults.regression.applied[output].copy()
        applied[: 1 + self._design.outputs[output]["slopes"]] = 0.0
        self.estimates.apply(output, applied)
        self._start(output, GRADUAL, now)
        self._faults.regression.gram[output] = 0.0

    def take_over(self, output: int) -> None:
        """Go on with a change that another learner was following, unless its gains were as good as resolved."""
        if (self.estimates.gain_variance[output] > tuning.RESOLVED_GAIN**2).any():
            self.begin_again(output, 0.0)

    def _hint(self, output: int) -> Floats:
        """By input: the change of gain that other outputs of the same fault are surer of than this one."""
        ages, variance = self.seconds_since(self.episodes["onset"]), self.estimates.gain_variance
        related = (np.abs(ages - ages[output]) <= tuning.SAME_FAULT_S) & (self.episodes["suspected"] == 0)
        changes = self.estimates.clear_changes() * related[:, None]
        surest = np.where(changes != 0, variance, np.inf).argmin(axis=0)
        return np.where(surest != output, changes[surest, np.arange(len(surest))], 0.0)

    def _start(self, output: int, alarm: int, now: float) -> None:
        regression, status, statistics = self._faults.regression, self._faults.status[output], self._statistics[output]
        for array, copy in zip(self._undoable, self._undo, strict=True):
            copy[output] = array[output]
        suspected, filtered = alarm == SUSPECTED, self._rise > 0
        residuals = self._newest(output, tuning.STEP_SAMPLES if suspected else tuning.FIRST_SAMPLES)[:, -1]
        step, young = np.median(residuals) * suspected, filtered and alarm != GRADUAL
        self.episodes[output] = self._seen, self._seen, now, step, 0, filtered and suspected, young, False
        regression.applied[output] = self.estimates.gain_change[output] = 0.0
        regression.redundancy[output] = max(noise_correlation(statistics), 1.0) if filtered else 1.0
        status["tracking"] = status["settling"] = 1
        if suspected or filtered:
            expect_residuals(statistics, np.abs(residuals).max() if filtered else step)
        self._regress_on_newest(output, len(residuals), screened=True)

    def _newest(self, output: int, count: int) -> Floats:
        """Oldest first."""
        places = (self._seen + np.arange(1 - count, 1)) % tuning.RECENT_SAMPLES
        return np.asarray(self._faults.regression.latest[output, places])

    def _regress_on_newest(self, output: int, count: int, screened: bool) -> None:
        regression, statistics = self._faults.regression, self._statistics[output]
        setting = statistics, self._faults.predictive["leverage"][output], self._clock["rate"].item()
        regression.gram[output] = self._before[output] = 0.0
        for sample in self._newest(output, min(count, tuning.RECENT_SAMPLES)):
            track(
                regression, output, *setting, sample, weight_among_recent(statistics, sample[-1]) if screened else 1.0
            )

    def _confirm(self, output: int) -> int:
        """All is put back if the step has faded, as a burst of bad rows does, or lies in strange cells."""
        faults, regression, statistics = self._faults, self._faults.regression, self._statistics[output]
        samples, episode = self._newest(output, tuning.STEP_SAMPLES), self.episodes[output]
        unchanged = samples[:, -1] + samples[:, :-1] @ regression.applied[output]
        step, episode["suspected"] = episode["suspected"], 0.0
        clear_windows(faults.detector, output)
        # The step also fades if the failed control has since passed through neutral. Then a change still fits best.
        least = max(tuning.CONFIRMING_SHARE * abs(step), tuning.CONFIRMING_DEVIATIONS * np.sqrt(statistics["noise"]))
        fades = np.median(unchanged) * np.sign(step) < least
        found = self.estimates.explain(output, regression.gram[output])
        own = faults.predictive[output]
        verified = step**2 * own["verified"] > tuning.STEP_RANGE[0] ** 2 * own["scale"]
        if verified and (not fades or found.misfit < tuning.CLOSE_FIT * found.total):
            return SUDDEN
        self.estimates.apply(output, np.zeros_like(regression.applied[output]))
        for array, copy in zip(self._undoable, self._undo, strict=True):
            array[output] = copy[output]
        faults.status[output]["settling"] = 0
        expect_residuals(statistics, 0.0)
        return 0

    def refine(self, output: int) -> float:
        """Apply the best estimate. When settling ends, returns the variance of the change that was no gain."""
        faults, episode, before = self._faults, self.episodes[output], self._before[output]
        status, statistics, gram = faults.status[output], self._statistics[output], faults.regression.gram[output]
        age, since_alarm = self.seconds_since(episode["onset"]), self.seconds_since(episode["restart"])
        if episode["rising"]:
            count = max(tuning.RISING_SAMPLES, tuning.RISING_SHARE * (self._seen - episode["onset"]))
            self._regress_on_newest(output, int(count), screened=False)
        if gram[PLAIN, 0, 0] <= 0:
            return 0.0
        if before[PLAIN, 0, 0] and self._seen - episode["restart"] >= tuning.TRIAL_SAMPLES:
            if self.estimates.conflict(output, before, gram - before):
                gram -= before
                episode["conflicts"] += 1
            before[:] = 0.0
        found = self.estimates.explain(output, gram, episode["young"] or episode["suspected"] != 0, self._hint(output))
        self.estimates.adopt(output, found)
        deviations = np.sqrt(found.variance[1 + self._design.outputs[output]["slopes"] :])
        if not status["settling"]:
            status["tracking"] = age < tuning.TRACKING_S or (deviations > tuning.RESOLVED_GAIN).any()
            return 0.0
        slight = found.total < tuning.SLIGHT_CHANGE**2 * faults.predictive["scale"][output]
        known = (deviations[self.estimates.acting(output, gram)] < tuning.SETTLED_GAIN).all()
        least_wait = tuning.SETTLING_S[0] * (1 + (episode["conflicts"] == tuning.MAX_CONFLICTS))
        if not ((known or slight) and since_alarm >= least_wait) and age < tuning.SETTLING_S[1]:
            return 0.0
        status["settling"], before[:] = 0, 0.0
        clear_windows(faults.detector, output)
        reshaped = found.offset + max(found.misfit - statistics["noise"], 0.0)
        of_output, of_change = tuning.RESHAPED_SHARES
        return float(reshaped) * (reshaped > max(of_output**2 * statistics["variance"], of_change**2 * found.total))
