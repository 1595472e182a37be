"""The fast tracker: after an alarm it corrects an output's gains, bias and slopes over the whole envelope.

While a change *settles*, its samples teach the splines nothing, since the gains to tag them with are not yet known.
The tracker then goes on refining its estimate beside the splines, and closes once every gain is resolved.
"""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.design import Design
from loftline.learn.changes import PLAIN, track
from loftline.learn.detector import clear_windows
from loftline.learn.estimates import Estimates
from loftline.learn.levels import RECENT, noise_correlation, weight_among_recent
from loftline.learn.state import GRADUAL, SUDDEN, SUSPECTED, Memory
from loftline.learn.steps import STEP_SAMPLES

FIRST_SAMPLES = 8  # before an alarm, which are surely after the change: screening alone delays it as long
# Settling lasts from the first to the second of these, in samples, and ends early once no gain is in more doubt.
SETTLING_SAMPLES, SETTLED_DOUBT = (150, 1000), 0.1
SLIGHT_CHANGE = 0.5  # in yardsticks: no wrong tag could then do as much harm as a long pause in learning
TRACKING_SAMPLES, RESOLVED_DOUBT = 3000, 0.05
# A change that is no gain loosens the splines if it exceeds these shares of the output's deviation and of the change.
RESHAPED_SHARES = 0.05, 0.1
# An alarm during settling may be a second change, or only a poor first estimate. This many samples later, those
# before it are dropped if the two sides conflict.
TRIAL_SAMPLES = 20
MAX_CONFLICTS = 2  # more mean that no gain fits: the shape has changed, and all samples must show by how much
# Changes that begin within this many samples of each other are one fault. A control that has failed in one output
# has probably failed in all, where its effect may be too weak to raise an alarm.
SAME_FAULT_SAMPLES = 300

# A step is acted on at once, but is a change only if this share of it is left this many samples later. If not, it
# was a burst of bad rows, and all is put back.
CONFIRMING_SHARE, CONFIRMING_SAMPLES = 0.25, 10
CONFIRMING_DEVIATIONS = 2  # of the noise, which what is left must also exceed
FILTERED_CONFIRMING_SAMPLES = 6  # filtered rows were screened for spikes before, and are late already
CLOSE_FIT = 0.05  # of the residuals' energy, left by an explanation
# While a low-pass is rising to a step, its rows show only part of the change, and no gain fits them together with
# later ones. Until it has risen, only the newest samples count: at least this many, or this share since the alarm.
RISING_SAMPLES, RISING_SHARE = 2, 0.3
YOUNG_RISES = 3.0  # rise times after the alarm, by when a controller has moved the surfaces enough to tell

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
    def __init__(self, design: Design, memory: Memory, deviations: Floats, rise: float) -> None:
        """`deviations`, of each output's inputs, is kept current by the caller. `rise` is the low-pass's, in s."""
        self._design, self._memory, self._rise = design, memory, rise
        self.estimates = estimates = Estimates(design, memory, deviations)
        self.episodes = np.zeros(len(memory.levels), EPISODE)
        self._before = np.zeros_like(memory.changes.gram)  # the samples before an alarm that is on trial
        surface, changes = memory.surface, memory.changes
        self._own = self.episodes, estimates.gain_change, estimates.gain_variance, estimates.slope_variance
        shared = memory.status["tracking"], surface.offsets, surface.gains, changes.applied, changes.gram, changes.slow
        self._undoable = *self._own, *shared
        self._undo = tuple(array.copy() for array in self._undoable)

    def arrays(self) -> dict[str, np.ndarray]:
        return {str(k): array for k, array in enumerate((*self._own, self._before, *self._undo))}

    @property
    def _seen(self) -> int:
        return int(self._memory.clock["seen"][0])

    def answer(self, output: int, now: float) -> int:
        """Deal with an output's alarm or suspicion. Returns SUDDEN or GRADUAL if a new change is now certain."""
        memory, episode, status = self._memory, self.episodes[output], self._memory.status[output]
        alarm, status["alarm"] = int(status["alarm"]), 0
        episode["rising"] &= 0 <= now - episode["time"] < self._rise
        episode["young"] &= 0 <= now - episode["time"] < YOUNG_RISES * self._rise
        if episode["suspected"]:
            wait = FILTERED_CONFIRMING_SAMPLES if self._rise else CONFIRMING_SAMPLES
            return self._confirm(output) if self._seen >= episode["onset"] + wait else 0
        if alarm:
            clear_windows(memory.detector, output)
            if not status["settling"]:
                self._start(output, alarm, now)
                return 0 if alarm == SUSPECTED else alarm
            if not self._before[output, PLAIN, 0, 0] and episode["conflicts"] < MAX_CONFLICTS:
                self._before[output], episode["restart"] = memory.changes.gram[output], self._seen
        if episode["silent"] and (alarm or self.estimates.clear_changes()[output].any()):
            episode["silent"] = False
            return SUDDEN
        return 0

    def spread_word(self, now: float) -> None:
        """Start tracking, silently, each other output that names a control which has just failed."""
        episodes, status = self.episodes, self._memory.status
        fresh = (status["settling"] != 0) & (self._seen - episodes["onset"] < SETTLING_SAMPLES[0])
        failed = self.estimates.clear_changes()[fresh & (episodes["suspected"] == 0)].any(axis=0)
        if not failed.any():
            return
        for output in ((status["settling"] == 0) & (self._seen - episodes["onset"] > SAME_FAULT_SAMPLES)).nonzero()[0]:
            if failed[self._design.controls[output, : self._design.outputs[output]["controls"]]].any():
                self._start(output, GRADUAL, now)
                episodes[output]["silent"] = True

    def begin_again(self, output: int, now: float) -> None:
        """The shape was changed under the estimate. Keep its gains, and find the rest afresh."""
        applied = self._memory.changes.applied[output].copy()
        applied[: 1 + self._design.outputs[output]["slopes"]] = 0.0
        self.estimates.apply(output, applied)
        self._start(output, GRADUAL, now)
        self._memory.changes.gram[output] = 0.0

    def _hint(self, output: int) -> Floats:
        """By input: the change of gain that other outputs of the same fault are surer of than this one."""
        episodes, variance = self.episodes, self.estimates.gain_variance
        apart = np.abs(episodes["onset"] - episodes[output]["onset"])
        related = (apart <= SAME_FAULT_SAMPLES) & (episodes["suspected"] == 0)
        changes = self.estimates.clear_changes() * related[:, None]
        surest = np.where(changes != 0, variance, np.inf).argmin(axis=0)
        return np.where(surest != output, changes[surest, np.arange(len(surest))], 0.0)

    def _start(self, output: int, alarm: int, now: float) -> None:
        memory, changes, level = self._memory, self._memory.changes, self._memory.levels[output]
        for array, copy in zip(self._undoable, self._undo, strict=True):
            copy[output] = array[output]
        suspected, filtered = alarm == SUSPECTED, self._rise > 0
        residuals = self._newest(output, STEP_SAMPLES if suspected else FIRST_SAMPLES)[:, -1]
        step, young = np.median(residuals) * suspected, filtered and alarm != GRADUAL
        self.episodes[output] = self._seen, self._seen, now, step, 0, filtered and suspected, young, False
        changes.applied[output] = self.estimates.gain_change[output] = 0.0
        changes.redundancy[output] = max(noise_correlation(level), 1.0) if filtered else 1.0
        memory.status[output]["tracking"] = memory.status[output]["settling"] = 1
        if suspected or filtered:  # or screening would take what follows for spikes
            level["recent"] = np.abs(residuals).max() if filtered else step
        self._regress_on_newest(output, len(residuals), screened=True)

    def _newest(self, output: int, count: int) -> Floats:
        """Oldest first."""
        return np.asarray(self._memory.changes.latest[output, (self._seen + np.arange(1 - count, 1)) % RECENT])

    def _regress_on_newest(self, output: int, count: int, screened: bool) -> None:
        changes, level = self._memory.changes, self._memory.levels[output]
        changes.gram[output] = self._before[output] = 0.0
        for sample in self._newest(output, min(count, RECENT)):
            track(changes, output, level, sample, weight_among_recent(level, sample[-1]) if screened else 1.0)

    def _confirm(self, output: int) -> int:
        memory, changes, level = self._memory, self._memory.changes, self._memory.levels[output]
        samples, episode = self._newest(output, STEP_SAMPLES), self.episodes[output]
        unchanged = samples[:, -1] + samples[:, :-1] @ changes.applied[output]
        step, episode["suspected"] = episode["suspected"], 0.0
        clear_windows(memory.detector, output)
        # The step also fades if the failed control has since passed through neutral. Then a change still fits best.
        least = max(CONFIRMING_SHARE * abs(step), CONFIRMING_DEVIATIONS * np.sqrt(level["noise"]))
        fades = np.median(unchanged) * np.sign(step) < least
        found = self.estimates.explain(output, changes.gram[output])
        if not fades or found.misfit < CLOSE_FIT * found.total:
            return SUDDEN
        self.estimates.apply(output, np.zeros_like(changes.applied[output]))
        for array, copy in zip(self._undoable, self._undo, strict=True):
            array[output] = copy[output]
        memory.status[output]["settling"], level["recent"] = 0, 0.0
        return 0

    def refine(self, output: int) -> float:
        """Apply the best estimate. When settling ends, returns the variance by which the splines should loosen."""
        memory, episode, before = self._memory, self.episodes[output], self._before[output]
        status, level, gram = memory.status[output], memory.levels[output], memory.changes.gram[output]
        age, since_alarm = self._seen - episode["onset"], self._seen - episode["restart"]
        if episode["rising"]:
            self._regress_on_newest(output, int(max(RISING_SAMPLES, RISING_SHARE * age)), screened=False)
        if gram[PLAIN, 0, 0] <= 0:
            return 0.0
        if before[PLAIN, 0, 0] and since_alarm >= TRIAL_SAMPLES:
            if self.estimates.conflict(output, before, gram - before):
                gram -= before
                episode["conflicts"] += 1
            before[:] = 0.0
        found = self.estimates.explain(output, gram, episode["young"] or episode["suspected"] != 0, self._hint(output))
        self.estimates.adopt(output, found)
        doubts = np.sqrt(found.variance[1 + self._design.outputs[output]["slopes"] :])
        if not status["settling"]:
            status["tracking"] = age < TRACKING_SAMPLES or (doubts > RESOLVED_DOUBT).any()
            return 0.0
        slight = found.total < SLIGHT_CHANGE**2 * level["yardstick"]
        known = (doubts[self.estimates.acting(output, gram)] < SETTLED_DOUBT).all()
        calm = (known or slight) and since_alarm >= SETTLING_SAMPLES[0] * (1 + (episode["conflicts"] == MAX_CONFLICTS))
        if not calm and age < SETTLING_SAMPLES[1]:
            return 0.0
        status["settling"], before[:] = 0, 0.0
        clear_windows(memory.detector, output)
        reshaped = found.offset + max(found.misfit - level["noise"], 0.0)
        least = max(RESHAPED_SHARES[0] ** 2 * level["variance"], RESHAPED_SHARES[1] ** 2 * found.total)
        return float(reshaped) if reshaped > least else 0.0
