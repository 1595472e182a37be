"""What a detected change does to all that was learnt before it: splines are mirrored, and old samples count less."""

import numpy as np

from loftline.arrays import Records
from loftline.learn import tuning
from loftline.learn.estimator import Estimator
from loftline.learn.faults.tracker import Tracker
from loftline.learn.faults.watch import Faults


class Recovery:
    def __init__(self, faults: Faults, statistics: Records, tracker: Tracker, estimator: Estimator) -> None:
        self._faults, self._statistics, self._tracker, self._estimator = faults, statistics, tracker, estimator
        self.mirrored = np.zeros(faults.gains.shape, np.bool_)
        self._allowance = 0.0

    def renew_allowance(self) -> None:
        """Mirroring and inflating cost the coarse size cubed. Beyond this much, outputs wait for the next update."""
        self._allowance = float(tuning.COARSE_SIZE) ** 3 / 2

    @property
    def spent(self) -> bool:
        return self._allowance <= 0

    def follow(self, output: int, now: float) -> bool:
        """Refine the estimate of a change. True if what old samples say was changed."""
        if self.spent:
            return False
        changed = self._follow(output, now)
        self._allowance -= changed * float(self._estimator.basis.sizes[output]) ** 3
        return changed

    def _follow(self, output: int, now: float) -> bool:
        was_settling = self._faults.status["settling"][output]
        variance = self._tracker.refine(output)
        ages = self._tracker.seconds_since(self._tracker.episodes["onset"])  # a mirror starts its episode again
        rest = tuning.MIRROR_REST_S * (self._estimator.basis.sizes[output] / tuning.COARSE_SIZE) ** 3
        due = ages[output] >= tuning.MIRROR_AGE_S and (ages[self.mirrored.any(axis=1)] >= rest).all()
        if was_settling and due and self._mirror(output):
            self._tracker.begin_again(output, now)
            return True
        if variance:
            self._estimator.inflate(output, variance)
        return bool(variance)

    def _mirror(self, output: int) -> bool:
        """Bring an output's splines in line with the signs of its gains. True if that changed them."""
        gains, mirrored, changed = self._faults.gains[output], self.mirrored[output], False
        deviations = np.sqrt(self._tracker.estimates.gain_variance[output])
        least = tuning.REVERSED_GAIN + tuning.REVERSED_DEVIATIONS * deviations
        lopsided = tuning.LOPSIDED**2 * self._statistics["variance"][output]
        for control in np.flatnonzero(np.where(mirrored, gains, -gains) > least).tolist():
            if self._estimator.mirror(output, control, 0.0 if mirrored[control] else lopsided):
                mirrored[control], changed = not mirrored[control], True
        return changed
