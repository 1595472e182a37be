"""The tracker's estimate of each output's change: from its regression to the gains and offsets that are served."""

import numpy as np

from loftline.arrays import Flags, Floats, Records
from loftline.basis.design import Design
from loftline.learn import tuning
from loftline.learn.faults.hypotheses import Explanation, explain
from loftline.learn.faults.regression import PLAIN
from loftline.learn.faults.watch import Faults
from loftline.learn.noise.residuals import noise_correlation


class Estimates:
    def __init__(self, design: Design, faults: Faults, statistics: Records, clock: Records, deviations: Floats) -> None:
        """`deviations`, of each output's inputs, is kept current by the caller."""
        self._design, self._faults, self._statistics = design, faults, statistics
        self._clock, self._deviations = clock, deviations
        # By output and input. Slopes are for inputs scaled to ±1.
        self.gain_change, self.gain_variance, self.slope_variance = np.zeros((3, *design.named.shape))

    def clear_changes(self) -> Floats:
        """`gain_change` where it is beyond doubt, and otherwise 0.

        Only each output's clearest counts: a lesser one may just be making up for the model's error in that.
        """
        least = np.maximum(tuning.CLEAR_GAIN_CHANGE, tuning.CLEAR_DEVIATIONS * np.sqrt(self.gain_variance))
        clarity = np.abs(self.gain_change) / least
        return np.where((clarity > 1) & (clarity == clarity.max(axis=1, keepdims=True)), self.gain_change, 0.0)

    def explain(self, output: int, gram: Floats, young: bool = False, hint: Floats | None = None) -> Explanation:
        """`young` favours a failed control over a bias. `hint` is a change of gain, by input, seen in other outputs."""
        statistics, space = self._statistics[output], self._design.outputs[output]
        named = self._design.named[output, : space["slopes"]]
        controls = self._design.controls[output, : space["controls"]]
        used = np.r_[: 1 + len(named) + len(controls), -1]
        # A control's own slope would only compete with its gain, unless it has had no effect for a gain to scale.
        scalable = controls[self.acting(output, gram)]
        moved = self._faults.regression.applied[output, 1 : 1 + len(named)] != 0
        return explain(
            gram[:, used][:, :, used],
            spreads=self._deviations[output, named],
            movable=moved | (named[:, None] != scalable).all(axis=1),
            variance=statistics["variance"],
            noise=statistics["noise"],
            correlation=max(noise_correlation(statistics), 1.0),
            rate=self._clock["rate"].item(),
            gains_before=(self._faults.gains - self.gain_change)[output, controls] if young else None,
            hint=None if hint is None else hint[controls],
        )

    def acting(self, output: int, gram: Floats) -> Flags:
        """Which of the output's controls have had an effect, by the model, in these samples."""
        space = self._design.outputs[output]
        effects = gram[PLAIN].diagonal()[1 + space["slopes"] :][: space["controls"]]
        acting: Flags = effects > tuning.IDLE_EFFECT**2 * gram[PLAIN, -1, -1]
        return acting

    def conflict(self, output: int, before: Floats, after: Floats) -> bool:
        """Whether these two regressions tell of different changes."""
        counts = before[PLAIN, 0, 0], after[PLAIN, 0, 0]
        if counts[1] < 1:
            return False
        old, new, together = (self.explain(output, gram) for gram in (before, after, before + after))
        excess = together.misfit * sum(counts) - old.misfit * counts[0] - new.misfit * counts[1]
        return bool(excess > tuning.CONFLICT_SHARE * max(old.total, new.total) * min(counts))

    def adopt(self, output: int, found: Explanation) -> None:
        slopes = self._design.outputs[output]["slopes"]
        self.apply(output, np.pad(found.mean, (0, self._faults.regression.applied.shape[1] - len(found.mean))))
        gain_variance = found.variance[1 + slopes :]
        self.slope_variance[output, self._design.named[output, :slopes]] = found.variance[1 : 1 + slopes]
        self.gain_variance[output, self._design.controls[output, : len(gain_variance)]] = gain_variance

    def apply(self, output: int, change: Floats) -> None:
        faults, space = self._faults, self._design.outputs[output]
        step, head = change - faults.regression.applied[output], 1 + space["slopes"]
        faults.regression.applied[output] = change
        faults.offsets[output, :head] += step[:head]
        controls = self._design.controls[output, : space["controls"]]
        faults.gains[output, controls] += step[head : head + len(controls)]
        self.gain_change[output, controls] = change[head : head + len(controls)]
        latest = faults.regression.latest[output]
        latest[:, -1] -= latest[:, :-1] @ step
