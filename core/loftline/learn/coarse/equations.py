"""One output's normal equations and hyperparameters, and what a change of the system does to them."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.learn import tuning
from loftline.optimum.information import Information, no_information
from loftline.optimum.lapack import invert_factored, solve_factored
from loftline.optimum.posterior import MIN_NOISE, Posterior, factor_guarded, factor_penalised, solve
from loftline.optimum.prior import Prior
from loftline.optimum.setting import Setting, nominal_parameters

NO_FLOOR = -1e3  # for the strengths until a change: far below any that the data could choose


class Equations:
    def __init__(self, layout: Layout, output: int) -> None:
        self.prior = Prior(layout, output)
        self.head = self.prior.blocks[0].parameters.stop  # the constant and slopes
        self.information = no_information(self.prior.size)  # of the released samples
        self.centre = nominal_parameters(layout, output, self.prior.size)
        self.strengths = np.zeros(self.prior.strength_count)
        self.least_strengths = np.full(self.prior.strength_count, NO_FLOOR)
        self.noise = np.zeros(1)

    def solve(
        self,
        information: Information,
        amplitude: float,
        correlation: float,
        least_noise: float,
        rounds: int,
        out: Floats,
    ) -> Posterior:
        noise = self.noise[0] or tuning.FIRST_NOISE * amplitude**2
        setting = Setting(self.centre, amplitude, correlation)
        posterior = solve(information, self.prior, setting, self.strengths, noise, rounds, out, least_noise)
        self.strengths[:] = np.maximum(posterior.strengths, self.least_strengths)
        self.noise[0] = posterior.noise
        return posterior

    def best_given(self, head: Floats, weight: float) -> Floats:
        """The optimum among the parameters that start with these. `weight` is the penalty's."""
        gram, moment, _ = self.information
        matrix, mean = np.zeros_like(gram), np.pad(head, (0, len(gram) - len(head)))
        if len(gram) > len(head):
            matrix[self.head :, self.head :] = gram[self.head :, self.head :]
            factor_penalised(matrix.copy(), self.prior, self.strengths, weight, matrix)
            mean[self.head :] = solve_factored(matrix, moment - gram @ mean)[self.head :]
        return mean

    def inflate(self, mean: Floats, variance: float, unit: float) -> None:
        """The shape has taken a random step of about this variance. What is known stays as the best guess.

        With Q the step's precision, the Gram matrix G becomes (G⁻¹ + Q⁻¹)⁻¹ = Q (G + Q)⁻¹ G.
        """
        gram, moment, totals = self.information
        precision = np.zeros_like(gram)
        self.prior.add_penalty(precision, np.zeros_like(self.strengths), max(unit / variance, MIN_NOISE))
        precision[self.head :, self.head :] /= tuning.SHAPE_DRIFT
        factor_guarded(gram + precision, inverse := np.empty_like(gram))
        invert_factored(inverse)
        # Written as a sum of two squares, since rounding must not make it indefinite.
        kept = inverse @ precision
        lost = np.eye(len(gram)) - kept
        weakened = kept.T @ gram @ kept + lost.T @ precision @ lost
        gram[:] = (weakened + weakened.T) / 2
        moment[:] = gram @ mean
        freedom = tuning.KEPT_FREEDOM_SAMPLES
        totals[:] = freedom + len(gram), mean @ moment + (freedom + len(gram) / 2) * self.noise[0]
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


def is_gram_matrix(gram: Floats) -> bool:
    """False for loaded sums that no samples could have given."""
    unit = gram / max(np.abs(gram).max(), 1.0)  # so that the trace cannot overflow
    return bool(np.allclose(gram, gram.T) and np.linalg.eigvalsh(unit)[0] >= -1e-9 * abs(unit.trace()))
