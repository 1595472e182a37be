"""At the end of an episode, the model is linearised about the new gains and offsets.

What is left unknown of them becomes the estimator's prior, and what was no gain inflates its covariance.
"""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.learn import tuning
from loftline.learn.estimator.periodic import Estimator
from loftline.learn.faults.calibration import Calibration
from loftline.learn.faults.changes import relinearise
from loftline.learn.faults.episode import Episode
from loftline.learn.faults.hypotheses import Explanation
from loftline.learn.faults.recovery import Recovery
from loftline.learn.state import Work


class Circumstances(NamedTuple):
    sudden: bool
    mirroring: bool  # the splines are about to be mirrored
    relapse: bool  # it is a new episode, soon after another
    recurring: bool  # too many have followed each other for a change of gain


class Handover(NamedTuple):
    work: Work
    estimator: Estimator
    calibration: Calibration
    episode: Episode
    recovery: Recovery
    deviations: Floats  # of each output's scaled inputs

    def run(self, found: Explanation, case: Circumstances) -> None:
        no_gain = (self.episode.excess(found) > tuning.UNEXPLAINED) | (case.recurring & found.shows)
        for output in range(len(no_gain)):
            self._hand_over(found, case, output, no_gain[output])

    def doubt(self, found: Explanation, share: float) -> None:
        """The change does not hold everywhere, so the model is wrong by this share of it."""
        for output, own in enumerate(self.episode.regressors):
            self.calibration.expect_misfit(output, share * found.mean[output, own])
        self.calibration.update_slack()

    def _hand_over(self, found: Explanation, case: Circumstances, output: int, no_gain: bool) -> None:
        solver, changes, own = self.estimator.solver, self.work.changes, self.episode.regressors[output]
        equations, controls = solver.equations[output], self.episode.controls_of(own)
        (change, covariance), head = self.episode.uncentred(found, output), equations.head
        before, uneven = self.episode.before[output, own], no_gain or not case.sudden  # ice is slow, and not everywhere
        covariance += solver.matrix(output)[equations.change, equations.change]
        if case.mirroring:  # the offsets were making up for what the mirror will mend
            change[:head] = covariance[:head] = covariance[:, :head] = 0.0
        elif variance := self._reshaped(found, output, uneven):
            self.recovery.plan_inflation(output, variance)
            covariance[:] = 0.0
            if no_gain:
                change[head:] = _learnable(changes.gains[output, controls] + before[head:], change[head:])
            if uneven:
                self.doubt(found, tuning.RESHAPED_MISFIT)
        vague = head + self._vague(output, controls)
        covariance[vague] = covariance[:, vague] = 0.0
        relinearise(changes, output, controls, before + change)
        if case.relapse and found.shows[output]:
            # A weakened control is the likeliest cause of more trouble, and then it is more than weakened.
            lost = (1 - np.abs(changes.gains[output, controls])).clip(0)
            self.calibration.expect_misfit(output, tuning.RESHAPED_MISFIT * lost, head)
        solver.set_mean(output, before, equations.change)
        equations.free_change(solver.means[output], 0 * change, covariance)
        solver.set_mean(output, 0 * change, equations.change)
        if found.controls:
            equations.forget_feedback()

    def _vague(self, output: int, controls: Ints) -> Ints:
        """Which of them have a slope in doubt. That can follow alone, and with a gain in doubt it would multiply."""
        slopes, variances = self.estimator.slopes[output], self.estimator.slope_variance[output]
        return np.flatnonzero((variances > (tuning.VAGUE_SLOPE * slopes) ** 2)[controls])

    def _reshaped(self, found: Explanation, output: int, uneven: bool) -> float:
        """The variance of the change that was no gain, if that is worth relearning the splines for."""
        scale, spreads, change = self.work.scales[output], self.deviations[output], found.mean[output]
        variance = change[0] ** 2 + ((change[1 : 1 + len(spreads)] * spreads) ** 2).sum()
        if self.episode.excess(found)[output] > tuning.UNEXPLAINED:
            variance += max(scale["recent_noise"] - scale["noise"], 0.0)
        effects = (self.estimator.slopes[output] * spreads)[self.episode.controls]
        by_gains = ((self.episode.gain_part(change) * effects) ** 2).sum()
        variance += uneven * tuning.RESHAPED_MISFIT**2 * by_gains
        of_output, of_change = tuning.RESHAPED_SHARES
        return float(variance * (variance > max(of_output**2 * scale["variance"], of_change**2 * by_gains)))


def _learnable(gains: Floats, change: Floats) -> Floats:
    """The change, unless it would leave a gain so near 0 that the splines behind it could learn nothing."""
    weakest = np.copysign(tuning.LEARNABLE_GAIN, gains + (gains == 0))
    return np.where(np.abs(gains + change) < tuning.LEARNABLE_GAIN, weakest - gains, change)
