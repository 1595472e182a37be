"""The fast tracker: after an alarm it corrects an output's gains, bias and slopes over the whole envelope.

While a change *settles*, its samples teach the splines nothing, since the gains to tag them with are not yet known.
The tracker then goes on refining its estimate beside the splines, and closes once every gain is resolved.
"""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.design import Design
from loftline.learn.changes import PLAIN, track
from loftline.learn.detector import clear_windows
from loftline.learn.hypotheses import Explanation, explain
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
# before it are dropped if one explanation of both sides leaves this share of the change's energy more than two do.
TRIAL_SAMPLES, CONFLICT_SHARE = 20, 0.15


# A step is acted on at once, but is a change only if this share of it is left this many samples later. If not, it
# was a burst of bad rows, and all is put back.
CONFIRMING_SHARE, CONFIRMING_SAMPLES = 0.25, 10
FILTERED_CONFIRMING_SAMPLES = 6  # filtered rows were screened for spikes before, and are late already
CLOSE_FIT = 0.03  # of the residuals' energy, left by an explanation
# While a low-pass is rising to a step, its rows show only part of the change, and no gain fits them together with
# later ones. Until it has risen, only the newest samples count: at least this many, or this share since the alarm.
RISING_SAMPLES, RISING_SHARE = 2, 0.3
YOUNG_RISES = 3.0  # rise times after the alarm, by when a controller has moved the surfaces enough to tell


class Tracker:
    def __init__(self, design: Design, memory: Memory, deviations: Floats, rise: float) -> None:
        """`deviations`, of each output's inputs, is kept current by the caller. `rise` is the low-pass's, in s."""
        self._rise = rise
        self._design, self._memory, self._deviations = design, memory, deviations
        outputs, inputs = design.named.shape
        self.onset = np.zeros(outputs)  # in samples seen
        self.restart = np.zeros(outputs)  # likewise: the last alarm
        self.suspected = np.zeros(outputs)  # the size of a step that is not yet confirmed
        self.alarm_time = np.zeros(outputs)  # s
        self.rising = np.zeros(outputs)  # 1 until the low-pass has risen to a step
        self.young = np.zeros(outputs)  # 1 until the controls have had time to answer a change in a filtered stream
        self.before = np.zeros_like(memory.changes.gram)  # the samples before an alarm that is on trial
        self.gain_variance = np.zeros((outputs, inputs))
        self.slope_variance = np.zeros((outputs, inputs))  # for inputs scaled to ±1
        surface, changes = memory.surface, memory.changes
        own = self.onset, self.restart, self.gain_variance, self.slope_variance, memory.status["tracking"]
        self._undoable = (*own, surface.offsets, surface.gains, changes.applied, changes.gram, changes.slow)
        self._undo = tuple(array.copy() for array in self._undoable)

    def arrays(self) -> dict[str, np.ndarray]:
        names = (
            "onset",
            "restart",
            "suspected",
            "alarm_time",
            "rising",
            "young",
            "before",
            "gain_variance",
            "slope_variance",
        )
        return {name: getattr(self, name) for name in names} | {f"undo{k}": a for k, a in enumerate(self._undo)}

    def answer(self, output: int, now: float) -> int:
        """Deal with an output's alarm or suspicion. Returns SUDDEN or GRADUAL if a new change is now certain."""
        memory = self._memory
        seen, status = int(memory.clock["seen"][0]), memory.status[output]
        alarm, status["alarm"] = int(status["alarm"]), 0
        self.rising[output] *= 0 <= now - self.alarm_time[output] < self._rise
        self.young[output] *= 0 <= now - self.alarm_time[output] < YOUNG_RISES * self._rise
        if self.suspected[output]:
            wait = FILTERED_CONFIRMING_SAMPLES if self._rise else CONFIRMING_SAMPLES
            return self._confirm(output) if seen >= self.onset[output] + wait else 0
        if not alarm:
            return 0
        clear_windows(memory.detector, output)
        if not status["settling"]:
            self._start(output, seen, alarm == SUSPECTED)
            if self._rise:
                self.alarm_time[output], self.rising[output], self.young[output] = (
                    now,
                    alarm == SUSPECTED,
                    alarm != GRADUAL,
                )
            return 0 if alarm == SUSPECTED else alarm
        if not self.before[output, PLAIN, 0, 0]:
            self.before[output], self.restart[output] = memory.changes.gram[output], seen
        return 0

    def _start(self, output: int, seen: int, suspected: bool) -> None:
        memory, changes, level = self._memory, self._memory.changes, self._memory.levels[output]
        for array, copy in zip(self._undoable, self._undo, strict=True):
            copy[output] = array[output]
        self.onset[output] = self.restart[output] = seen
        changes.applied[output], changes.gram[output] = 0.0, 0.0
        changes.redundancy[output] = max(noise_correlation(level), 1.0) if self._rise else 1.0
        memory.status[output]["tracking"] = memory.status[output]["settling"] = 1
        samples = changes.latest[output, (seen - np.arange(STEP_SAMPLES if suspected else FIRST_SAMPLES)) % RECENT]
        if suspected:
            self.suspected[output] = np.median(np.abs(samples[:, -1]))
        if suspected or self._rise:  # or screening would take what follows for spikes
            level["recent"] = np.abs(samples[:, -1]).max() if self._rise else self.suspected[output]
        for sample in samples[::-1]:
            track(changes, output, level, sample, weight_among_recent(level, sample[-1]))

    def _confirm(self, output: int) -> int:
        memory, changes, level = self._memory, self._memory.changes, self._memory.levels[output]
        samples = changes.latest[output, (memory.clock["seen"][0] - np.arange(STEP_SAMPLES)) % RECENT]
        unchanged = samples[:, -1] + samples[:, :-1] @ changes.applied[output]
        step, self.suspected[output] = self.suspected[output], 0.0
        clear_windows(memory.detector, output)
        # The step also fades if the failed control has since passed through neutral. Then a change still fits best.
        fades = np.median(np.abs(unchanged)) < max(CONFIRMING_SHARE * step, 2 * np.sqrt(level["noise"]))
        found = self._explain(output, changes.gram[output])
        if not fades or found.misfit < CLOSE_FIT * found.total:
            return SUDDEN
        self._apply(output, np.zeros_like(changes.applied[output]))
        for array, copy in zip(self._undoable, self._undo, strict=True):
            array[output] = copy[output]
        memory.status[output]["settling"], level["recent"] = 0, 0.0
        self.rising[output] = self.young[output] = 0.0
        return 0

    def refine(self, output: int) -> float:
        """Apply the best estimate. When settling ends, returns the variance by which the splines should loosen."""
        memory, space = self._memory, self._design.outputs[output]
        status, slopes, gram = memory.status[output], space["slopes"], memory.changes.gram[output]
        seen = memory.clock["seen"][0]
        if self.rising[output]:
            self._keep_newest(output, int(max(RISING_SAMPLES, RISING_SHARE * (seen - self.onset[output]))))
        if gram[PLAIN, 0, 0] <= 0:
            return 0.0
        young = self.young[output] or self.suspected[output]
        found = self._explain(output, gram, bool(young))
        if self.before[output, PLAIN, 0, 0] and seen >= self.restart[output] + TRIAL_SAMPLES:
            found = self._end_trial(output, found)
        self._apply(output, np.pad(found.mean, (0, gram.shape[1] - 1 - len(found.mean))))
        gain_variance = found.variance[1 + slopes :]
        self.slope_variance[output, self._design.named[output, :slopes]] = found.variance[1 : 1 + slopes]
        self.gain_variance[output, self._design.controls[output, : len(gain_variance)]] = gain_variance
        doubt, age = np.sqrt(gain_variance.max(initial=0.0)), seen - self.onset[output]
        if not status["settling"]:
            status["tracking"] = age < TRACKING_SAMPLES or doubt > RESOLVED_DOUBT
            return 0.0
        level = memory.levels[output]
        slight = found.total < SLIGHT_CHANGE**2 * level["yardstick"]
        calm = (doubt < SETTLED_DOUBT or slight) and seen - self.restart[output] >= SETTLING_SAMPLES[0]
        if not calm and age < SETTLING_SAMPLES[1]:
            return 0.0
        status["settling"], self.before[output] = 0, 0.0
        clear_windows(memory.detector, output)
        reshaped = found.offset + max(found.misfit - level["noise"], 0.0)
        least = max(RESHAPED_SHARES[0] ** 2 * level["variance"], RESHAPED_SHARES[1] ** 2 * found.total)
        return float(reshaped) if reshaped > least else 0.0

    def _keep_newest(self, output: int, count: int) -> None:
        memory, changes = self._memory, self._memory.changes
        changes.gram[output], self.before[output] = 0.0, 0.0
        for sample in changes.latest[output, (memory.clock["seen"][0] - np.arange(min(count, RECENT))[::-1]) % RECENT]:
            track(changes, output, memory.levels[output], sample, 1.0)

    def _explain(self, output: int, gram: Floats, young: bool = False) -> Explanation:
        level, space = self._memory.levels[output], self._design.outputs[output]
        used = np.r_[: 1 + space["slopes"] + space["controls"], -1]
        # A control's own slope would only compete with its gain.
        named = self._design.named[output, : space["slopes"]]
        controls = self._design.controls[output, : space["controls"]]
        movable = (named[:, None] != controls).all(axis=1)
        gains = (
            self._memory.surface.gains[output, controls]
            - self._memory.changes.applied[output, used[1 + len(named) : -1]]
        )
        noise = level["variance"], level["noise"], max(noise_correlation(level), 1.0)
        return explain(
            gram[:, used][:, :, used], self._deviations[output, named], movable, *noise, gains if young else None
        )

    def _end_trial(self, output: int, together: Explanation) -> Explanation:
        gram, before = self._memory.changes.gram[output], self.before[output].copy()
        after, self.before[output] = gram - before, 0.0
        if after[PLAIN, 0, 0] < 1:
            return together
        old, new = self._explain(output, before), self._explain(output, after)
        conflict = (
            together.misfit * gram[PLAIN, 0, 0] - old.misfit * before[PLAIN, 0, 0] - new.misfit * after[PLAIN, 0, 0]
        )
        if conflict <= CONFLICT_SHARE * max(old.total, new.total) * min(before[PLAIN, 0, 0], after[PLAIN, 0, 0]):
            return together
        gram[:] = after
        return new

    def _apply(self, output: int, change: Floats) -> None:
        memory, space = self._memory, self._design.outputs[output]
        step, head = change - memory.changes.applied[output], 1 + space["slopes"]
        memory.changes.applied[output] = change
        memory.surface.offsets[output, :head] += step[:head]
        controls = self._design.controls[output, : space["controls"]]
        memory.surface.gains[output, controls] += step[head : head + len(controls)]
        latest = memory.changes.latest[output]
        latest[:, -1] -= latest[:, :-1] @ step
