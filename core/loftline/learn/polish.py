"""The polish: an output that is small enough is brought to the exact optimum of all its samples, again and again."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.basis.row import Record
from loftline.optimum.information import Information, no_information
from loftline.optimum.posterior import MIN_NOISE, Posterior, solve
from loftline.optimum.prior import Prior
from loftline.optimum.setting import Setting, nominal_parameters

FIRST_NOISE = 0.01  # of the amplitude squared, until there are residuals
SHAPE_DRIFT = 100.0  # the prior expects mostly slopes, but a change that is left after the tracker's is mostly shape
# Without noise, a spline can thread every sample of one track and swing wildly beside it. So while its predictions
# err, a share of that error counts as noise, up to this much of the output's deviation.
PREDICTION_SHARE, MODEL_ERROR = 2.0, 0.02
KEPT_FREEDOM = 200.0  # samples that the old noise estimate is worth after a change
NO_FLOOR = -1e3  # for the strengths until a change: far below any that the data could choose


class Polish:
    def __init__(self, layout: Layout, output: int) -> None:
        self.prior = Prior(layout, output)
        self.information = no_information(self.prior.size)  # of the committed samples
        self.centre = nominal_parameters(layout, output, self.prior.size)
        self.strengths = np.zeros(self.prior.strength_count)
        self.least_strengths = np.full(self.prior.strength_count, NO_FLOOR)
        self.noise = np.zeros(1)

    def solve(self, information: Information, level: Record, amplitude: float, rounds: int, out: Floats) -> Posterior:
        noise = self.noise[0] or FIRST_NOISE * amplitude**2
        setting = Setting(self.centre, amplitude, level["correlation"])
        least_noise = min(PREDICTION_SHARE * level["usual_step"], MODEL_ERROR**2 * level["variance"])
        posterior = solve(information, self.prior, setting, self.strengths, noise, rounds, out, least_noise)
        self.strengths[:] = np.maximum(posterior.strengths, self.least_strengths)
        self.noise[0] = posterior.noise
        return posterior

    def loosen(self, mean: Floats, variance: float, unit: float) -> None:
        """The shape has taken a random step of about this variance. What is known stays as the best guess."""
        gram, moment, totals = self.information
        drift = self.prior.covariance(np.zeros_like(self.strengths)) * min(variance / unit, 1 / MIN_NOISE)
        terms = slice(self.prior.blocks[0].parameters.stop, None)
        drift[terms, terms] *= SHAPE_DRIFT
        weakened = np.linalg.solve(np.eye(len(gram)) + gram @ drift, gram)
        values, vectors = np.linalg.eigh((weakened + weakened.T) / 2)
        gram[:] = vectors * values.clip(0) @ vectors.T
        moment[:] = gram @ mean
        totals[:] = KEPT_FREEDOM + len(gram), mean @ moment + (KEPT_FREEDOM + len(gram) / 2) * self.noise[0]
        # Old samples now say that nothing departs from the new centre, which must not pass for certainty.
        self.centre[:] = mean
        self.least_strengths[:] = self.strengths

    def transform(self, mean: Floats, matrix: Floats) -> None:
        """The parameters have become `matrix` times what they were. It must be, or nearly be, its own inverse."""
        gram, moment, totals = self.information
        misfit, moved = totals[1] - mean @ (2 * moment - gram @ mean), matrix @ mean
        moment[:] = matrix.T @ (moment - gram @ mean)
        gram[:] = matrix.T @ gram @ matrix
        gram[:] = (gram + gram.T) / 2
        moment += gram @ moved
        totals[1] = misfit + moved @ (2 * moment - gram @ moved)
        self.centre[:] = matrix @ self.centre

    def is_sound(self) -> bool:
        """False for loaded sums that no samples could have given."""
        gram = self.information.gram
        least = np.linalg.eigvalsh(gram)[0]
        return bool(np.allclose(gram, gram.T) and least >= -1e-9 * abs(gram.trace()) and self.noise[0] >= 0)
