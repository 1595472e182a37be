"""The whitened residuals since an onset, summed as the regressions that `faults.hypotheses` explains."""

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.learn import tuning
from loftline.learn.columns import parameter_span, span
from loftline.learn.estimator.periodic import Estimator
from loftline.learn.faults.hypotheses import Explanation, Question, explain, misfit
from loftline.learn.noise import withholding
from loftline.learn.noise.whitening import take_out
from loftline.learn.rows import AS_EVIDENCE, drop_oldest, held
from loftline.learn.source import Source
from loftline.learn.state import Work
from loftline.spec import Spec

OLDER, NEWER, OTHERS = range(3)  # the rows of the stream in alarm, in two parts, and those of all other streams
EARNED, NEEDED = range(2)  # of the support for an alarm


class Episode:
    def __init__(self, spec: Spec, work: Work, estimator: Estimator) -> None:
        self._work, self._solver, places = work, estimator.solver, work.places
        self._head, self.controls = 1 + len(spec.inputs), np.array(spec.controls, np.int64)
        # By output: each signature's place among the regressors.
        self.regressors: list[Ints] = [
            np.r_[0, 1 + np.array(named), self._head + np.flatnonzero(np.isin(self.controls, named))]
            for named in spec.slopes
        ]
        self._signatures = [span(place, "offsets", "rates") for place in places]
        outputs, size = len(places), self._head + len(self.controls)
        self.before = np.zeros((outputs, size))  # the estimator's offsets and gains at the onset
        self._grams, self._rows = np.zeros((3, outputs, size + 1, size + 1)), np.zeros((3, outputs))
        self._centre, self._units = np.zeros(size), np.zeros((outputs, size))
        self._size = np.zeros(outputs)  # of the residuals
        self._feedback = np.zeros((outputs, 2))  # the weighted sum of squares of what feedback explains, and its rows
        self._claim = np.zeros((outputs, size))  # the last explanation,
        self._support = np.zeros(2)  # twice the log ratio with which those have foretold rows, and what is needed
        self.stream = np.zeros(1, np.int64)

    def arrays(self) -> dict[str, np.ndarray]:
        sums = {"grams": self._grams, "rows": self._rows, "centre": self._centre, "units": self._units}
        test = {"claim": self._claim, "support": self._support, "feedback": self._feedback}
        return sums | test | {"before": self.before, "size": self._size, "stream": self.stream}

    def begin(self, source: Source, units: Floats, here: Floats) -> None:
        """Slopes turn about `here`, so that they do not also act as a bias."""
        self.stream[0] = source.status["name"][0]
        self._grams[:], self._rows[:], self._size[:], self._centre[1 : self._head] = 0.0, 0.0, 0.0, here
        self._claim[:] = self._feedback[:] = 0.0
        for output, own in enumerate(self.regressors):
            self.before[output, own] = self._solver.means[output][self._signatures[output]]
            self._units[output, own] = units[output, : len(own)]

    def take_rows(self, source: Source, onset: int | None = None) -> None:
        """Move all held rows into the sums. At an onset, what the filters held then is taken out of the signatures."""
        work, rows = self._work, held(self._work.rows)
        own = rows.blocks["stream"] == self.stream[0]
        for output, (place, regressors) in enumerate(zip(work.places, self.regressors, strict=True)):
            columns, signatures = parameter_span(place), self._signatures[output]
            parameters = self._solver.means[output].copy()
            parameters[signatures] = self.before[output, regressors]
            unexplained, weight = span(place, "unexplained", "size"), rows.weights[:, AS_EVIDENCE, output]
            feedback = rows.values[:, columns][:, unexplained] @ parameters[unexplained]
            parameters[unexplained] *= self._feedback_share(output, feedback, weight)
            sample = np.zeros((len(own), len(self._centre) + 1))
            sample[:, -1] = residual = rows.values[:, columns.stop] - rows.values[:, columns] @ parameters
            sample[:, regressors] = rows.values[:, columns][:, signatures]
            errors = np.full(len(own), tuning.CHANGE_ERROR)
            if onset is not None:
                sample[np.ix_(own, regressors)] += self._unwind(source, onset, output)
                errors[own & (rows.blocks["start"] == source.onsets.onsets["start"][onset])] = tuning.ONSET_ERROR
            self._size[output] = max(self._size[output], np.sqrt(np.mean(residual**2)) if len(own) else 0.0)
            self._add(output, sample, errors, weight, own)
            if onset is not None and source.watches["believed"][output]:
                self._add_withheld(source, output)
        drop_oldest(work.rows, len(own))

    def _feedback_share(self, output: int, feedback: Floats, weight: Floats) -> float:
        """The instruments' parameters hold for the usual motion. What a fault adds to that answers no noise."""
        self._feedback[output] += weight @ feedback**2, np.count_nonzero(weight)
        squares, count = np.abs(self._feedback[output])
        usual = self._solver.equations[output].feedback_power(self._solver.means[output])
        return float(min(usual * count / (squares + 1e-300), 1.0))

    def _add_withheld(self, source: Source, output: int) -> None:
        """They never entered the filters, so they are as they came."""
        withheld = withholding.take(source.withheld[output], source.watches[output])
        regressors, scale = self.regressors[output], self._work.scales[output]
        sample, count = np.zeros((len(withheld), len(self._centre) + 1)), len(withheld)
        sample[:, regressors], sample[:, -1] = withheld[:, : len(regressors)], withheld[:, -1]
        errors = np.where(np.arange(count) == count - 1, tuning.ONSET_ERROR, tuning.CHANGE_ERROR)
        weight = np.full(count, 1 / (scale["scatter"] + scale["floor"] + 1e-200))
        self._add(output, sample, errors, weight, np.ones(count, np.bool_))

    def _add(self, output: int, sample: Floats, errors: Floats, weight: Floats, own: Flags) -> None:
        """`errors` is the share of each row's change that the signatures may miss. `own` marks the stream's rows."""
        sample[:, :-1] -= sample[:, :1] * self._centre
        residual, effects = sample[:, -1], (sample[:, self._head : -1] ** 2).sum(axis=1)
        error = errors**2 * (residual**2 + self._size[output] ** 2) / 2 + tuning.EFFECT_ERROR**2 * effects
        weight = weight / (self._work.detector.long_run["factor"][output] + weight * error)
        for part, chosen in ((NEWER, own), (OTHERS, ~own)):
            if chosen.any():
                self._grams[part, output] += sample.T * (weight * chosen) @ sample
                self._rows[part, output] += np.count_nonzero(weight * chosen)
        before = (weight * own) @ residual**2
        after = (weight * own) @ (residual - sample[:, :-1] @ self._claim[output]) ** 2
        self._support[EARNED] += (before - after) / max(min(before, after) / max(own.sum(), 1), 1.0)
        largest = np.abs(residual * (weight > 0)).max(initial=0.0) / tuning.LARGE_CHANGE
        if largest > self._units[output, 0] > 0:
            self._units[output, : self._head] *= largest / self._units[output, 0]

    def _unwind(self, source: Source, onset: int, output: int) -> Floats:
        """Returns what to add to the held rows' signatures, and mends the stream's filters for those to come."""
        work, count = self._work, len(self.regressors[output])
        blocks, place = held(work.rows).blocks, work.places[output]
        blocks, start = blocks[blocks["stream"] == self.stream[0]], source.onsets.onsets["start"][onset]
        poles, then = work.whitening.poles, source.onsets.means[onset, output, :, :count]
        then = then + then[:, :1] * work.detector.centres[output, :count]
        left = poles[:, None] ** max(source.status["samples"][0] - start, 0) * then
        take_out(source.means, place, self._signatures[output], left, self.before[output, self.regressors[output]])
        ages, lengths = np.maximum(blocks["start"] - start, 0)[:, None], blocks["length"][:, None]
        shares = poles**ages * (1 - poles**lengths) / (lengths * (1 - poles))
        return np.asarray(shares * work.whitening.coefficients[output] @ then)

    def explain(self, limits: Floats) -> tuple[Explanation, bool]:
        """The change, about the centre, and whether other streams deny it."""
        grams, rows = self._grams, self._rows
        if rows[NEWER].max() >= max(rows[OLDER].max(), tuning.TRIAL_ROWS):
            kept = 0.0 if rows[OLDER].any() and self._has_unfolded(limits) else tuning.EARLIER_SHARE
            grams[OLDER], rows[OLDER] = kept * grams[OLDER] + grams[NEWER], kept * rows[OLDER] + rows[NEWER]
            grams[NEWER], rows[NEWER] = 0.0, 0.0
        found = self._explain([OLDER, NEWER], limits)
        self._claim[:] = found.mean
        if not rows[OTHERS].any():
            return found, False
        unchanged = grams[OTHERS, :, -1, -1].sum()
        if misfit(grams[OTHERS], found.mean).sum() > 2 * unchanged + self._work.detector.threshold[0]:
            return found, True
        return self._explain([OLDER, NEWER, OTHERS], limits), False

    def _has_unfolded(self, limits: Floats) -> bool:
        """Whether the newer rows tell of another change than the older, as while a motor spins down."""
        older, newer, both = (self._explain(parts, limits).misfit.sum() for parts in ([OLDER], [NEWER], [OLDER, NEWER]))
        return bool(both - older - newer > max(self._work.detector.threshold[0], (older + newer) / 2))

    def _explain(self, parts: list[int], limits: Floats) -> Explanation:
        gram, head = self._grams[parts].sum(axis=0), self._head
        deviations, sizes = tuning.OFFSET_DEVIATION * self._units[:, :head], gram.diagonal(0, 1, 2)
        # A control's own slope would only compete with its gain, unless it has had no effect for a gain to scale.
        slopes = 1 + self.controls
        idle = sizes[:, head:-1] < tuning.IDLE_EFFECT**2 * sizes[:, slopes] * deviations[:, slopes] ** 2
        deviations[:, slopes] *= idle
        return explain(Question(gram, self._rows[parts].sum(axis=0), deviations, limits, slopes))

    @property
    def confirmed(self) -> bool:
        """An alarm may come from a gust, or a brief error at a strange place. Neither foretells the rows after it."""
        return bool(self._support[EARNED] >= self._support[NEEDED])

    def has_passed(self, found: Explanation, age: float) -> bool:
        """Whether later rows have refuted the alarm, and there is no more to wait for."""
        nothing = not found.mean.any() and self._rows.sum(axis=0).max() >= tuning.TRIAL_ROWS
        return bool(self._support[EARNED] < 0 and (nothing or age >= tuning.SETTLING_S[0]))

    def gain_part(self, by_regressor: Floats) -> Floats:
        return by_regressor[..., self._head :]

    def controls_of(self, regressors: Ints) -> Ints:
        """The inputs whose gains are among these."""
        return self.controls[regressors[regressors >= self._head] - self._head]

    def is_large(self, found: Explanation) -> bool:
        return bool((np.abs(found.mean) > tuning.CLEAR_GAIN_CHANGE * self._units)[self._units > 0].any())

    def defies(self, found: Explanation) -> bool:
        """Whether the explanation leaves more than an alarm needs."""
        detector, unexplained = self._work.detector, found.misfit - tuning.UNEXPLAINED * self._rows.sum(axis=0)
        return bool(unexplained.max() * detector.trust["verified"].min() > detector.threshold[0])

    def judge_alarm(self, sums: Floats, ratio: float, age: float) -> None:
        """Set how much confirmation it needs, from its onset's sums, its ratio and its age in seconds."""
        detector = self._work.detector
        by_regressor, threshold = np.zeros((3, len(self._centre))), detector.threshold[0]
        for own, output_sums in zip(self.regressors, sums, strict=True):
            by_regressor[:, own] += output_sums[:, : len(own)]
        score, information, slack = by_regressor[:, self._head :]
        losses = np.maximum(-score - slack, 0) ** 2 / (information + 1e-300)
        weakened = losses.max(initial=0) > threshold / 2
        slowness = max(min(age / tuning.PROMPT_S, 1) ** 2, 1 - weakened * detector.trust["verified"].min())
        self._support[:] = weakened * (ratio - threshold), threshold * tuning.CONFIRMATION * slowness

    def excess(self, found: Explanation) -> Floats:
        """By output: the mean square that is left, over the noise's."""
        return np.asarray(found.misfit / np.maximum(self._rows.sum(axis=0), 1))

    def uncentred(self, found: Explanation, output: int) -> tuple[Floats, Floats]:
        """The change of one output's own offsets and gains, and its covariance."""
        own = self.regressors[output]
        change, covariance, centre = found.mean[output, own], found.covariance[output][own][:, own], self._centre[own]
        change[0] -= centre @ change
        covariance[0] -= centre @ covariance
        covariance[:, 0] -= covariance @ centre
        return change, covariance
