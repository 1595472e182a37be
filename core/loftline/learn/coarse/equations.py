"""One output's normal equations and hyperparameters, and what a change of the system does to them."""

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.layout import Layout
from loftline.learn import tuning
from loftline.learn.columns import span
from loftline.learn.timing.state_skews import central_rates
from loftline.optimum.information import ROUNDING, Information, is_gram_matrix
from loftline.optimum.lapack import add_products, invert_factored, solve_factored
from loftline.optimum.posterior import factor_guarded, factor_penalised
from loftline.optimum.prior import Prior
from loftline.optimum.setting import nominal_parameters
from loftline.saved import require, require_moderate

NO_FLOOR = -1e3  # for the strengths until a change: far below any that the data could choose


class Equations:
    """Rows come divided by their noise's deviation, so the inverse of their sums is a covariance."""

    def __init__(self, layout: Layout, output: int, place: np.void, pull: Floats) -> None:
        """`pull` is added to the right side. The loop keeps it current."""
        self.pull = pull
        self.prior, size = Prior(layout, output), int(place["size"])
        self.head = self.prior.blocks[0].parameters.stop  # the constant and slopes
        self.basis, self.change = slice(self.prior.size), span(place, "offsets", "rates")
        self._unexplained = span(place, "unexplained", "size")
        self.sums = np.zeros((size + 1, size + 1))  # of the products of the released rows, with their targets last
        self.count = np.zeros(1)
        self.feedback_count = np.zeros(1)  # of those rows, the ones that the `unexplained` columns still hold
        self.centre = nominal_parameters(layout, output, size)
        # The prior of the parameters beyond the basis. One with no variance is pinned at its centre.
        self.extra = np.zeros((size - self.prior.size,) * 2)
        self.undone = np.zeros(self._unexplained.stop - self._unexplained.start)  # of each one's square, in a row
        self.strengths = np.zeros(self.prior.strength_count)
        self.least_strengths = np.full(self.prior.strength_count, NO_FLOOR)
        self.motion = np.zeros((self.head + 1,) * 2)  # fading sums of the whitened 1 and inputs, and of a plain 1
        self.by_rates = np.zeros((size, self.head - 1))  # of the rows times the inputs' rates: see `timing.state_skews`

    def arrays(self) -> dict[str, Floats]:
        names = "sums", "count", "feedback_count", "centre", "extra", "undone", "strengths", "least_strengths", "motion"
        return {name: getattr(self, name) for name in (*names, "by_rates")}

    def check(self) -> None:
        require(is_gram_matrix(self.sums) and is_gram_matrix(self.extra) and is_gram_matrix(self.motion), "equations")
        require((self.undone >= 0).all() and self.feedback_count[0] >= 0, "equations")
        require_moderate([self.motion, self.by_rates], "equations")

    def information(self, held: Floats, mean: Floats, unit: float) -> Information:
        """The basis's equations with these rows too, the other parameters as in `mean`, and noise of this variance."""
        ends, own = np.append(-mean[self.basis.stop :], 1.0), self.basis
        rest = (sums := self.sums + held.T @ held)[own.stop :]
        totals = self.count[0] + len(held), unit * abs(ends @ rest[:, own.stop :] @ ends)
        gram = _without_rounding(unit * sums[own, own])
        return Information(gram, unit * (ends @ rest[:, own] + self.pull[own]), np.array(totals))

    def take(self, information: Information, unit: float) -> None:
        """Add equations such as `information` gives."""
        own, (gram, moment, (count, squares)) = self.basis, information
        self.sums[own, own] += gram / unit
        self.sums[-1, own] = self.sums[own, -1] = self.sums[-1, own] + moment / unit
        self.sums[-1, -1] += abs(squares) / unit
        self.count[0] += abs(count)
        self.motion[:-1, :-1] += gram[: self.head, : self.head] / unit
        self.motion[-1, -1] += abs(count)

    def add(self, rows: Floats, kept: float = 1.0) -> None:
        """`kept` is the share of `motion` that is not to fade."""
        add_products(self.sums, rows, 1.0)
        inputs, count = rows[:, self.change.start : self.change.start + self.head], np.count_nonzero(rows[:, -1])
        self.count[0] += count
        self.feedback_count[0] += count
        self.motion[:] *= kept
        self.motion[:-1, :-1] += inputs.T @ inputs
        self.motion[-1, -1] += count

    def add_rates(self, rows: Floats, blocks: Records, rate: float) -> None:
        inputs = rows[:, self.change.start + 1 : self.change.start + self.head]
        self.by_rates += rows[:, :-1].T @ central_rates(inputs, blocks, rows[:, -1] != 0, rate)

    def clear(self) -> None:
        self.sums[:] = self.count[:] = self.feedback_count[:] = self.motion[:] = self.pull[:] = self.by_rates[:] = 0.0

    def rescale(self, factor: float) -> None:
        """The rows' noise had this many times the variance that they were divided by."""
        self.sums /= factor
        self.pull /= factor
        self.by_rates /= factor
        self.motion[:-1, :-1] /= factor

    def set_prior(self, columns: Ints, centre: Floats, covariance: Floats) -> None:
        """Of some parameters beyond the basis."""
        own = columns - self.basis.stop
        self.centre[columns], self.extra[np.ix_(own, own)] = centre, covariance

    def solve(
        self, held: Floats, amplitude: float, rounds: int, out: Floats, known: Floats | None = None
    ) -> tuple[Floats, float]:
        """The optimum with these rows too, and its misfit for each degree of freedom. `out` gets its covariance.

        Each round also moves the strengths up the evidence. The basis's parameters may be `known` otherwise.
        """
        add_products(sums := self.sums.copy(), held, 1.0)
        gram, count, basis = sums[:-1, :-1], self.count[0] + np.count_nonzero(held[:, -1]), self.basis
        pull = sums[-1, :-1] + self.pull - gram @ self.centre
        precision, pinned = self._extra_precision(gram, self.feedback_count[0] + count - self.count[0])
        if known is not None:
            pinned = np.r_[basis, pinned]
        pull[pinned] = 0.0

        def add_priors(matrix: Floats) -> None:
            self.prior.add_penalty(matrix, self.strengths, amplitude**-2)
            matrix[basis.stop :, basis.stop :] += precision
            matrix[pinned] = matrix[:, pinned] = 0.0
            matrix[pinned, pinned] = 1.0

        for _ in range(rounds):
            factor_guarded(gram, out, add_priors)
            departure = solve_factored(out, pull)
            invert_factored(out)
            strengths = self.prior.refine(self.strengths, departure[basis] / amplitude, out, amplitude**-2)
            self.strengths[:] = np.maximum(strengths, self.least_strengths) * (known is None)
        out[pinned, pinned] = 0.0
        ends = np.append(mean := self.centre + departure, -1.0)
        if known is not None:
            mean[basis] = known
        freedom = max(count - float(np.einsum("ij,ij", gram, out)), 0.0)
        return mean, (max(ends @ sums @ ends, 0.0) + 1) / (freedom + 1)  # the noise as it was counts as one row

    def _feedback_precisions(self, power: Floats, count: float) -> Floats:
        """What feedback or an input's noise adds cannot exceed the residual, and that sets its prior."""
        # A column may be all noise. If `noise.inputs` undid that and left nothing, its coefficient would diverge.
        least = power / (tuning.FEEDBACK_CORRELATION**2 * count + 1e-200) + count * self.undone / tuning.MOST_UNDONE
        return np.asarray(least + 1e-200)

    def _extra_precision(self, gram: Floats, count: float) -> tuple[Floats, np.ndarray]:
        covariance, own, first = self.extra.copy(), self._unexplained, self.basis.stop
        at, power = np.arange(own.start, own.stop) - first, gram.diagonal()[own]
        covariance[at, at] = (power > 1e-200) / self._feedback_precisions(power, count)
        free = covariance.diagonal() > 1e-280
        precision, both = np.zeros_like(covariance), np.ix_(free, free)
        deviations = np.sqrt(covariance.diagonal()[free])
        sizes = np.outer(deviations, deviations)
        precision[both] = np.linalg.inv(covariance[both] / sizes + 1e-6 * np.eye(len(sizes))) / sizes
        return precision, first + np.flatnonzero(~free)

    def best_given(self, head: Floats, amplitude: float) -> Floats:
        """The optimum among the basis's parameters that start with these."""
        gram, moment = self.sums[self.basis, self.basis], self.sums[-1, self.basis]
        matrix, mean = np.zeros(gram.shape), np.pad(head, (0, len(gram) - len(head)))
        if len(gram) > len(head):
            matrix[self.head :, self.head :] = gram[self.head :, self.head :]
            factor_penalised(matrix.copy(), self.prior, self.strengths, amplitude**-2, matrix)
            mean[self.head :] = solve_factored(matrix, moment - gram @ mean)[self.head :]
        return mean

    def noise_to_motion(self, held: Floats) -> Floats:
        """By input: the residual's deviation over that of the input's own motion, both whitened."""
        inputs = held[:, self.change.start : self.change.start + self.head]
        sums, count = self.motion[:-1, :-1] + inputs.T @ inputs, self.motion[-1, -1] + np.count_nonzero(held[:, -1])
        sizes = np.sqrt(sums.diagonal()) + 1e-100
        inverse = np.linalg.inv(sums / np.outer(sizes, sizes) + 1e-9 * np.eye(self.head))
        ratios: Floats = (np.sqrt(np.abs(count * inverse.diagonal())) / sizes)[1:]
        return ratios

    def noise_to_unique_motion(self, influence: Floats) -> Floats:
        """As `noise_to_motion`, but net of all columns. A row of `influence` is the covariance times a slope's row.

        It is the root of the blocks times that part of the slope's variance which their noise causes.
        """
        variances = (influence @ self.sums[:-1, :-1] * influence).sum(axis=1)
        ratios: Floats = np.sqrt(np.abs(self.count[0] * variances))
        return ratios

    def shift(self, step: Floats) -> None:
        """The parameters now count from elsewhere: each has become itself plus its `step`."""
        self.sums[:, -1] += self.sums[:, :-1] @ step
        self.sums[-1] += step @ self.sums[:-1]

    def settle(self, which: slice, mean: Floats) -> None:
        """Take these parameters as known for the rows so far, which then say nothing about them."""
        step = np.zeros(len(mean))
        step[which] = -mean[which]
        self.shift(step)
        self.sums[which] = self.sums[:, which] = self.pull[which] = self.by_rates[which] = 0.0

    def feedback_power(self, mean: Floats) -> float:
        """The mean square of what the `unexplained` columns have explained, over the noise's variance."""
        own = self._unexplained
        return float(abs(mean[own] @ self.sums[own, own] @ mean[own]) / (self.feedback_count[0] + 1))

    def forget_feedback(self) -> None:
        """The loop has changed, so those columns' parameters are integrated out, and start again."""
        own, power = self._unexplained, self.sums.diagonal()[self._unexplained]
        precision = self.sums[own, own] + np.diag(self._feedback_precisions(power, self.feedback_count[0]))
        along = np.linalg.solve(precision, self.sums[own])
        self.pull -= self.pull[own] @ along[:, :-1]
        self.by_rates -= along[:, :-1].T @ self.by_rates[own]
        explained = self.sums[:, own] @ along
        self.sums -= (explained + explained.T) / 2
        self.sums[own] = self.sums[:, own] = self.pull[own] = self.by_rates[own] = self.feedback_count[0] = 0.0

    def free_change(self, mean: Floats, centre: Floats, covariance: Floats) -> None:
        """The offsets and gains were as in `mean` until now, and from now on have this prior."""
        self.settle(self.change, mean)
        self.set_prior(np.r_[self.change], centre, covariance)

    def agree_with(self, mean: Floats, count: float) -> None:
        """Make the rows so far say just this, as `count` of them would through their noise."""
        self.sums[-1, :-1] = self.sums[:-1, -1] = self.sums[:-1, :-1] @ mean
        self.pull[:] = 0.0
        self.sums[-1, -1], self.count[0] = mean @ self.sums[-1, :-1] + count, count

    def inflate(self, mean: Floats, variance: float) -> None:
        """The shape has taken a random step of about this variance. What is known stays as the best guess.

        With Q the step's precision, the Gram matrix G becomes (G⁻¹ + Q⁻¹)⁻¹ = Q (G + Q)⁻¹ G.
        """
        self.settle(slice(self.basis.stop, len(mean)), mean)
        self.feedback_count[0] = 0.0
        gram = self.sums[self.basis, self.basis].copy()
        precision = np.zeros_like(gram)
        self.prior.add_penalty(precision, np.zeros_like(self.strengths), 1 / variance)
        precision[self.head :, self.head :] /= tuning.SHAPE_DRIFT
        factor_guarded(gram + precision, inverse := np.empty_like(gram))
        invert_factored(inverse)
        # Written as a sum of two squares, since rounding must not make it indefinite.
        kept = inverse @ precision
        lost = np.eye(len(gram)) - kept
        weakened = kept.T @ gram @ kept + lost.T @ precision @ lost
        self.sums[self.basis, self.basis] = (weakened + weakened.T) / 2
        self.by_rates[self.basis] = kept.T @ self.by_rates[self.basis]
        self.agree_with(mean, min(self.count[0], len(gram)))
        # Old samples now say that nothing departs from the new centre, which must not pass for certainty.
        self.centre[self.basis], self.least_strengths[:] = mean[self.basis], self.strengths

    def transform(self, matrix: Floats) -> None:
        """The basis's parameters have become `matrix` times what they were. It must be about its own inverse."""
        self.sums[self.basis] = matrix.T @ self.sums[self.basis]
        self.sums[:, self.basis] = self.sums[:, self.basis] @ matrix
        self.sums[:] = (self.sums + self.sums.T) / 2
        self.pull[self.basis] = matrix.T @ self.pull[self.basis]
        self.by_rates[self.basis] = matrix.T @ self.by_rates[self.basis]
        self.centre[self.basis] = matrix @ self.centre[self.basis]


def _without_rounding(gram: Floats) -> Floats:
    """A mirror or an inflation can leave a little less than nothing in some direction, which no file may hold."""
    try:
        np.linalg.cholesky(gram + (ROUNDING / 10 * gram.trace() + 1e-300) * np.eye(len(gram)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(gram)
        roots = vectors * np.sqrt(values.clip(0))
        return np.asarray(roots @ roots.T)
    return gram
