"""The noise model between the loop's calls: its periodic fit, and what relearning and faults do to it."""

import math

import numpy as np

from loftline.arrays import Floats
from loftline.basis.row import Record
from loftline.learn import tuning
from loftline.learn.knowledge import Statistics
from loftline.learn.noise import instruments, whitening
from loftline.learn.noise.excitation import ExcitationMonitor
from loftline.learn.noise.inputs import filtered_variances
from loftline.learn.state import Work
from loftline.optimum.posterior import MIN_NOISE
from loftline.spec import Spec

SWELLING = "noise", "usual_scatter", "usual"  # the scales that a change raises before its alarm comes


class NoiseModel:
    def __init__(self, spec: Spec, work: Work, monitor: ExcitationMonitor) -> None:
        self._spec, self._work, self._scales, self._monitor = spec, work, work.scales, monitor
        self._earlier = np.zeros((2, len(SWELLING), len(work.scales)))  # at the last two reviews

    def arrays(self) -> dict[str, np.ndarray]:
        return {"earlier": self._earlier}

    def refit(self, seconds: float, kept: float) -> None:
        """After so many seconds, and after the monitor's update. `kept` fades the whitening's sums further."""
        work, scales, rate = self._work, self._scales, self._work.clock["rate"].item()
        memory = min(tuning.NOISE_MEMORY_S, tuning.NOISE_MEMORY_SHARE * (work.clock["seen"].item() + 1) / rate)
        floors, kept = whitening.white_floor(scales), kept * math.exp(-seconds / memory)
        scales["slow"], scales["lasting"] = whitening.refit(work.whitening, rate, scales, kept)
        instruments.refit(work.first_stage, rate, math.exp(-seconds / tuning.MOTION_MEMORY_S))
        scales["floor"] = np.maximum(floors, [self._least(output) for output in range(len(scales))])
        slow = scales["usual"] / (work.whitening.gains * scales["noise"] + 1e-300)
        most_correlation = 1 + scales["count"] / tuning.LEAST_INDEPENDENT_SAMPLES
        scales["correlation"] = slow.clip(tuning.LEAST_CORRELATION, most_correlation)
        self._earlier[:] = self._earlier[1], [scales[name] for name in SWELLING]

    def _least(self, output: int) -> float:
        return MIN_NOISE * self._monitor.amplitude(output) ** 2

    def measure_inputs(self, slopes: Floats, noise_to_motion: Floats) -> Floats:
        """Roughness is noise only in a state that moves far more, and only if the residual could hold its effect.

        Returns the variance that is to be undone over the residual's, by output and input like the arguments.
        """
        work, spec = self._work, self._spec
        raw, variances = filtered_variances(
            work.input_noise, work.whitening, work.clock["block"].item(), spec.differentiates
        )
        variances *= raw < tuning.NOISE_SHARE * self._monitor.spread()[1] ** 2
        variances[:, spec.controls] = 0.0
        residual = (self._scales["usual"] + self._scales["floor"] + 1e-300)[:, None]
        variances *= variances * slopes**2 < tuning.IMPOSSIBLE_SHARE * residual
        of_residual = (variances * slopes**2 / residual).sum(axis=1, keepdims=True)
        of_motion = variances / residual * noise_to_motion**2
        excess = np.maximum(np.maximum(of_residual, of_motion / tuning.MOST_UNDONE), 1.0)
        work.input_noise.variances[:] = variances / excess
        return np.asarray(work.input_noise.variances / residual)

    def rescale(self, output: int, misfit: float) -> float:
        """The innovations' variance is this many times what was thought. Returns the factor that is taken."""
        scale = self._scales[output]
        factor = max(misfit, self._least(output) / (scale["usual"] + scale["floor"] + 1e-300))
        for name in ("local", "usual", "floor"):
            scale[name] *= factor
        return float(factor)

    def recount(self) -> None:
        """The same samples are about to come again."""
        self._scales["count"] = 0.0

    def start_again(self, output: int) -> None:
        self._scales[output] = 0
        self._forget_spectrum(output)

    def _forget_spectrum(self, output: int) -> None:
        own = self._work.whitening
        own.sums[output] = own.weights[output] = own.coefficients[output] = 0.0

    def fall_back(self) -> None:
        """At an alarm: the change has been passing for noise."""
        scales = self._scales
        for name, earlier in zip(SWELLING, np.abs(self._earlier[0]), strict=True):
            scales[name] = np.minimum(scales[name], np.where(earlier > 0, 2 * earlier, np.inf))
        scales["local"] = np.minimum(scales["local"], tuning.WILD * scales["usual"])

    def forget_loop(self) -> None:
        """After a fault, the inputs answer the instruments differently."""
        self._work.first_stage.sums[:] *= tuning.FIRST_STAGE_KEPT

    def expect_misfit(self, output: int, variance: float) -> None:
        """After a change of shape. A filter and weights made for far less noise would let its first errors stand."""
        if self._scales["noise"][output] < (least := tuning.RESHAPED_NOISE**2 * variance):
            self._forget_spectrum(output)
            _set_noise(self._scales[output], least, 1.0)

    def take_over(self, statistics: Statistics) -> None:
        """As if the samples that another learner had seen had come here."""
        for scale, weight, mean, variance, noise, correlation in zip(self._scales, *statistics, strict=True):
            scale["count"] = scale["samples"] = scale["blocks"] = weight
            scale["mean"], scale["variance"], scale["correlation"] = mean, variance, correlation
            _set_noise(scale, noise, correlation)

    def keep_served(self, bias: Floats, correlation: Floats) -> None:
        """What that learner served, which the first review here knows less about."""
        self._scales["bias"], self._scales["correlation"] = bias, correlation


def _set_noise(scale: Record, noise: float, correlation: float) -> None:
    scale["noise"] = scale["scatter"] = scale["usual_scatter"] = noise
    scale["local"] = scale["usual"] = noise * correlation
