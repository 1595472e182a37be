"""The detector between the loop's calls: its threshold, and its slack from how wrong the model usually is."""

from statistics import NormalDist

import numpy as np

from loftline.arrays import Flags, Floats, Records
from loftline.basis.design import Design
from loftline.learn import tuning
from loftline.learn.faults.detector import AGE, INFORMATION, MISFIT, SCORE, Detector, clear_misfit


def shows_trends(clock: Records) -> bool:
    """The long window of a young model holds only its own first errors."""
    return bool(clock["seen"].item() >= 2 * tuning.TREND_WINDOW_S * clock["rate"].item())


class Calibration:
    def __init__(self, design: Design, detector: Detector, least_samples: float) -> None:
        """No alarm comes before `least_samples`."""
        self._design, self._detector = design, detector
        self._correlated = np.zeros(detector.slack.shape)  # the slope that noise on a state, or feedback, could feign
        self._suspected = np.zeros(detector.slack.shape)  # the last drift that each signature seemed to show
        self._least_samples = least_samples
        self._tests = tuning.DISTINCT_ONSETS * int((1 + design.outputs["slopes"] + design.outputs["controls"]).sum())

    def arrays(self) -> dict[str, np.ndarray]:
        return {"correlated": self._correlated, "suspected": self._suspected}

    def allow_for(self, feigned: Floats) -> None:
        """By output and signature: how far a healthy model may seem to be off. It takes effect in `update`."""
        self._correlated[:] = feigned

    def update(self, clock: Records, sizes: Floats, means: Floats, deviations: Floats, gains: Floats) -> None:
        """`sizes` is what a change of each output is measured against. The rest are of the scaled inputs."""
        design, detector = self._design, self._detector
        for output, (slopes, controls) in enumerate(design.outputs[["slopes", "controls"]].tolist()):
            named, head = design.named[output, :slopes], 1 + slopes
            detector.centres[output, 1:head] = means[named]
            detector.units[output, 0], detector.units[output, head : head + controls] = sizes[output], 1.0
            detector.units[output, 1:head] = sizes[output] / np.maximum(deviations[named], tuning.LEAST_SPREAD)
        detector.rises[:] = tuning.RISE_SLACK * (gains.min(axis=0) > 1 - tuning.CLEAR_GAIN_CHANGE)
        self.update_slack()
        tests = tuning.FALSE_ALARM_HOURS * 3600 * clock["rate"].item() / clock["block"].item() * self._tests
        if clock["seen"].item() >= self._least_samples:
            detector.threshold[0] = NormalDist().inv_cdf(0.5 / tests) ** 2

    def update_slack(self) -> None:
        offsets = np.arange(self._detector.units.shape[1]) <= self._design.outputs["slopes"][:, None]
        least = np.where(offsets, tuning.OFFSET_SLACK, tuning.GAIN_SLACK) * self._detector.units
        self._detector.slack[:] = least + self._correlated + tuning.MISFIT_SLACK * np.sqrt(clear_misfit(self._detector))

    def acknowledge(self) -> None:
        """An episode takes the alarm over, with all that was in doubt."""
        self._detector.alarm[0] = 0
        self._forget_errors()

    def _forget_errors(self) -> None:
        self._detector.doubt[:] = self._detector.trend[:] = 0.0

    def follow_relearning(self) -> None:
        """The errors so far were those of the last estimate."""
        self._forget_errors()
        self._detector.misfit[:, MISFIT] *= tuning.ROUND_MEMORY

    def start_again(self, output: int) -> None:
        self._detector.misfit[output] = 0.0

    def expect_misfit(self, output: int, errors: Floats, first: int = 0) -> None:
        """One output's signatures, from the `first` on, are off by at least this. It takes effect in `update_slack`."""
        misfit = self._detector.misfit[output, MISFIT, first : first + len(errors)]
        np.maximum(misfit, errors**2, out=misfit)

    def follow_change(self) -> None:
        """The misfit is that of another system now, so it is measured more quickly for a while."""
        ages = self._detector.misfit[:, AGE]
        np.minimum(ages, tuning.MISFIT_MEMORY_S, out=ages)

    def distrust(self, outputs: Flags) -> None:
        """An alarm has come to nothing, or keeps coming, so these outputs' innovations vary more than was thought."""
        long_run = self._detector.long_run
        long_run["measured"][outputs] = long_run["factor"][outputs] = tuning.DISTRUST * long_run["factor"][outputs]

    def take_drift(self) -> Floats:
        """The change of each coefficient that has lasted, and so is no error of one place. It is 0 for most."""
        detector, slopes = self._detector, self._design.outputs["slopes"][:, None]
        trend, units, doubt = detector.trend, detector.units, np.sqrt(detector.doubt)
        change = trend[:, SCORE] / (trend[:, INFORMATION] + 1e-300)
        clear = change * trend[:, SCORE] > detector.threshold[0] / 2  # a fading sum has half the variance
        least = (tuning.LEAST_DRIFT * units + self._correlated) ** 2
        change *= clear & (change**2 > np.maximum(tuning.LASTING_SHARE * detector.misfit[:, MISFIT], least))
        # It must show again, in rows that had no part in the first suspicion.
        found, confirmed = change.any(axis=1), change * (change * self._suspected > 0)
        self._suspected[found] = change[found]
        # A healthy gain that has risen raises no alarm, and the noise model would soon take its error for noise.
        doubted = (np.arange(units.shape[1]) > slopes) & (doubt > tuning.CLEAR_GAIN_CHANGE)
        risen = doubted & (trend[:, SCORE] > 0)
        proven = (detector.misfit[:, AGE] > tuning.TREND_WINDOW_S) & (detector.slack < 2 * tuning.GAIN_SLACK)
        change = np.where(risen & proven & detector.rises.all(), doubt, confirmed)
        change *= np.abs(change) < tuning.MOST_DRIFT * units
        # A loss that creeps in swells the noise, so the rows from before it would outweigh the rest for a minute.
        outdated = doubted & clear & (trend[:, SCORE] < 0)
        trend[found | change.any(axis=1) | outdated.any(axis=1)] = 0.0
        return np.asarray(change)
