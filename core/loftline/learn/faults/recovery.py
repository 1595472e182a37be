"""What a change does to the splines that were learnt before it: they are mirrored, or old samples count for less."""

import numpy as np

from loftline.arrays import Flags, Floats
from loftline.learn import tuning
from loftline.learn.estimator.periodic import Estimator
from loftline.learn.faults.mirror import mirrored_terms
from loftline.learn.noise.model import NoiseModel
from loftline.learn.state import Work


class Recovery:
    def __init__(self, work: Work, estimator: Estimator, noise: NoiseModel) -> None:
        self._noise = noise
        self._estimator, layout, shape = estimator, estimator.basis.fine, work.changes.gains.shape
        self._curved = np.zeros(shape, np.bool_)
        for output, control in ((output, control) for output in range(shape[0]) for control in layout.spec.controls):
            self._curved[output, control] = any(mirrored_terms(layout, output, control))
        self.mirrored, self._mirrors = np.zeros((2, *shape), np.bool_)  # as they are, and those that are to turn
        self._inflations = np.zeros(shape[0])  # variances that are yet to be added

    def arrays(self) -> dict[str, np.ndarray]:
        return {"mirrored": self.mirrored, "mirrors": self._mirrors, "inflations": self._inflations}

    def plan_mirrors(self, gains: Floats, deviations: Floats) -> bool:
        """Both are by control. True if some splines disagree with the sign of a gain."""
        controls = list(self._estimator.basis.fine.spec.controls)
        beyond = np.where(self.mirrored[:, controls], gains, -gains) - tuning.REVERSED_DEVIATIONS * deviations
        self._mirrors[:, controls] = (beyond > tuning.REVERSED_GAIN) & self._curved[:, controls]
        return bool(self._mirrors.any())

    def plan_inflation(self, output: int, variance: float) -> None:
        self._inflations[output] = variance

    def take_over(self, mirrored: Flags) -> None:
        self.mirrored[:] = mirrored

    def work_off(self) -> bool:
        """Do as much as one call can afford, since it costs a solve's time. True if there was room to spare."""
        allowance = float(tuning.COARSE_SIZE) ** 3 / 2
        for output in np.flatnonzero((self._mirrors & self._curved).any(axis=1) | (self._inflations > 0)).tolist():
            for control in np.flatnonzero(self._mirrors[output] & self._curved[output]).tolist():
                self._estimator.mirror(output, control)
                self.mirrored[output, control] ^= True
            if self._inflations[output] > 0:
                self._estimator.inflate(output, self._inflations[output])
                self._noise.expect_misfit(output, self._inflations[output])
            self._mirrors[output], self._inflations[output] = False, 0.0
            if (allowance := allowance - float(self._estimator.basis.sizes[output]) ** 3) <= 0:
                return False
        return True
