"""Each control's rate and lag columns are a Gauss-Newton step on the timing. This sets their priors and takes it.

With G its slope, R its rate term and L its lag, a further delay dT and lag dL give the rate column the
coefficient R - G dT - R dL / L, and the lag column (R / L - G) dL.
"""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.learn import tuning
from loftline.learn.columns import parameter_span, span
from loftline.learn.estimator.periodic import Estimator
from loftline.learn.state import Work
from loftline.learn.timing.aligner import RING
from loftline.spec.limits import MAX_LAG_S


class Found(NamedTuple):
    """In seconds, by input. Each has a row of estimates and one of their deviations."""

    delays: Floats  # beyond the spec's
    lags: Floats
    rate_terms: Floats  # (2, outputs, inputs), for scaled inputs at a gain of 1


class _Columns(NamedTuple):
    output: int
    controls: Ints
    rates: Ints  # their columns
    lagged: Ints  # the inputs that have a lag,
    lags: Ints  # and their columns


class Timing:
    def __init__(self, work: Work, estimator: Estimator) -> None:
        self._work, self._estimator, spec = work, estimator, estimator.basis.fine.spec
        self._columns = []
        for output, (place, named) in enumerate(zip(work.places, spec.slopes, strict=True)):
            rates, lags = (np.r_[span(place, *ends)] for ends in (("rates", "lags"), ("lags", "slews")))
            controls = np.array([index for index in named if index in spec.controls], np.int64)
            has_lag = work.alignment.inputs["declared"][controls[: len(lags)]] > 0
            if len(rates):
                self._columns.append(_Columns(output, controls, rates, controls[: len(lags)][has_lag], lags[has_lag]))
        self._controls = np.array([entry.control for entry in spec.inputs])
        self._instrumented = bool(spec.instruments)
        self._rotors = np.array([entry.is_rotor for entry in spec.inputs])
        self.commands = (work.alignment.inputs["declared"] > 0) & self._controls
        self._least_shifts = np.array([-entry.delay for entry in spec.inputs]) - tuning.MOST_LEAD_S * ~self._rotors
        declared = np.maximum(tuning.LAG_ERROR[0] * work.alignment.inputs["declared"], tuning.LAG_ERROR[1])
        self._unknown = np.array([entry.lag == "auto" for entry in spec.inputs])
        self._shortest_lags = work.alignment.inputs["declared"] / tuning.SHORTEST_LAG_SHARE
        self._lag_errors = np.where(self._unknown, tuning.UNKNOWN_LAG_S, declared)
        shared = np.where(self.commands, tuning.COMMAND_SKEW_S, tuning.SHARED_SKEW_S) * self._controls
        self._skews = shared, np.where(self.commands, tuning.COMMAND_SKEW_S, tuning.OWN_SKEW_S) * self._controls
        errors = np.hypot(*self._skews), self._lag_errors * self.commands
        delays, lags = (np.array([0 * error, error]) for error in errors)
        lags[0] = work.alignment.inputs["lag"]
        self._leads = np.full(len(spec.outputs), tuning.ROTOR_LEAD_S)  # the size of each output's rotors' rate terms
        self.skew_errors = np.zeros(len(work.parameters))  # what the states' skew may have added to each
        self.found = Found(delays, lags, np.zeros((2, *work.changes.gains.shape)))

    def arrays(self) -> dict[str, np.ndarray]:
        return self.found._asdict() | {"leads": self._leads, "skew_errors": self.skew_errors}

    def take_over(self, lags: Floats, shifts: Floats, rate_terms: Floats) -> None:
        """Start from what another learner found."""
        inputs = self._work.alignment.inputs
        inputs["lag"] = np.where(self.commands & (lags > 0), lags, inputs["lag"])
        inputs["shift"] = shifts * self._controls
        self.found.lags[0], self.found.delays[0], self.found.rate_terms[0] = inputs["lag"], inputs["shift"], rate_terms
        for output, controls, rates, *_ in self._columns:
            self._estimator.solver.set_mean(output, rate_terms[output, controls], rates)

    def set_priors(self) -> None:
        """Controls share most of their skew, which is the outputs' own, and most of the error of their lags."""
        estimator, solver, inputs = self._estimator, self._estimator.solver, self._work.alignment.inputs
        lost = self._work.clock["lost"].item() / (self._work.clock["period"].item() + 1e-300)
        lag_errors = self._lag_errors / np.where(self._unknown, 1, 1 + (lost / tuning.LOST_SHARE) ** 2)
        for output, controls, rates, lagged, lags in self._columns:
            equations, slopes = solver.equations[output], estimator.slopes[output]
            sizes = np.sqrt(slopes**2 + estimator.slope_variance[output])
            shared, tail = (slopes * self._skews[0])[controls], inputs["shift"] ** 2 / tuning.SKEW_TAIL_S
            skews = np.hypot(self._skews[1] + tail * self.commands, self._leads[output] * self._rotors)
            own = ((sizes * skews) ** 2 + estimator.slope_variance[output] * self._skews[0] ** 2)[controls]
            centre = (slopes * inputs["shift"])[controls]  # what would undo it, as the spec has none
            equations.set_prior(rates, centre, np.outer(shared, shared) + np.diag(own))
            if len(slews := np.r_[span(self._work.places[output], "slews", "unexplained")]):
                servos = np.intersect1d(self._work.slewing.servos, controls)
                shares = tuning.SLEW_SHARE * sizes[servos].repeat(len(tuning.TOP_SPEEDS))
                variances = self._shown_slews(output, slews, shares**2)
                equations.set_prior(slews, np.zeros(len(slews)), np.diag(variances))
            if len(lags):
                slopes = self._lag_slopes(output, controls, rates)[lagged]
                centre = slopes * (inputs["lag"] - inputs["declared"])[lagged]
                shared, errors = slopes * lag_errors[lagged], lag_errors[lagged] ** 2
                own = ((tuning.OWN_LAG_SHARE * slopes) ** 2 + estimator.slope_variance[output, lagged]) * errors
                equations.set_prior(lags, centre, np.outer(shared, shared) + np.diag(own))

    def _shown_slews(self, output: int, slews: Ints, variances: Floats) -> Floats:
        """A servo's columns keep these variances only if the evidence favours them, as they can imitate its slope."""
        solver, kept = self._estimator.solver, variances * tuning.UNSHOWN_SLEW**2
        equations = solver.equations[output]
        priors = equations.extra.diagonal()[slews - equations.basis.stop]
        for own in np.arange(len(slews)).reshape(-1, len(tuning.TOP_SPEEDS)):
            at, unit = slews[own], variances[own[0]]
            if min(unit, priors[own].min(), solver.matrix(output).diagonal()[at].min()) > 1e-200:
                precision = np.linalg.pinv(solver.matrix(output)[np.ix_(at, at)] / unit, hermitian=True)
                seen, mixes = np.linalg.eigh(precision - np.diag(unit / priors[own]))  # what the rows alone give
                scores, seen = solver.means[output][at] @ precision @ mixes, seen.clip(0)
                if (scores**2 / unit / (1 + seen) - np.log1p(seen)).sum() > tuning.SLEW_EVIDENCE:
                    kept[own] = unit
        return kept

    def _lag_slopes(self, output: int, controls: Ints, rates: Ints) -> Floats:
        slopes, lags = self._estimator.slopes[output].copy(), self._work.alignment.inputs["lag"][controls]
        slopes[controls] -= self._estimator.solver.means[output][rates] / np.where(lags > 0, lags, np.inf)
        return np.asarray(slopes)

    def refine(self, period: float) -> float:
        """After a solve, move what the columns have found into the aligner. Returns the largest move, in s.

        `period` is the seconds in which the controls move through a radian.
        """
        estimator, solver, inputs = self._estimator, self._estimator.solver, self._work.alignment.inputs
        delays, lags, terms = np.zeros((3, 2, *estimator.slopes.shape))
        sizes = np.abs(estimator.slopes) + 1e-12 * estimator.noise_to_motion + 1e-300
        bias = tuning.TIMING_BIAS * period * estimator.worst_bias() / sizes
        for output, controls, rates, lagged, columns in self._columns:
            mean, variance = solver.means[output], np.abs(solver.matrix(output).diagonal())
            self._weigh_leads(output, controls[self._rotors[controls]], rates[self._rotors[controls]])
            terms[:, output, controls] = mean[rates], np.sqrt(variance[rates])
            for table, slopes, which, at in (
                (delays, estimator.slopes[output], controls, rates),
                (lags, self._lag_slopes(output, controls, rates), lagged, columns),
            ):
                known = (slopes**2 * tuning.KNOWN_SLOPE**2 > estimator.slope_variance[output])[which]
                known &= variance[at] > 0
                which, at = which[known], at[known]
                weights = 1 / (variance[at] / slopes[which] ** 2 + bias[output, which] ** 2 + tuning.TIMING_FLOOR_S**2)
                table[:, output, which] = -mean[at] / slopes[which], weights
        # A control that answers noise seems to lead its effect, by up to a period where that is all that it does.
        leads = np.maximum(-delays[0] - inputs["shift"], 1e-100)
        feigned = period * (estimator.noise_to_motion / sizes) ** 2
        delays[0] += leads * (np.minimum(feigned, leads) / leads) ** 2
        delay, delay_error = _agreed(delays[0], delays[1], np.hypot(*self._skews))
        measured = self._controls & ~self.commands
        if (timed := delays[1].any(axis=0)[measured]).any():
            skews, delay_error[measured] = _pooled((inputs["shift"] + delay)[measured], delay_error[measured], timed)
            delay[measured] = skews - inputs["shift"][measured]
        lag, lag_error = _agreed(lags[0], lags[1], self._lag_errors * self.commands)
        lag = (inputs["lag"] + lag).clip(inputs["lag"] / tuning.LAG_STEP, inputs["lag"] * tuning.LAG_STEP)
        lag = lag.clip(self._shortest_lags, self._longest_lags()) - inputs["lag"]
        clear = np.abs(inputs["shift"] + delay) > tuning.CLEAR_SKEW * delay_error / np.where(inputs["shift"], 2, 1)
        longest = min(tuning.MOST_SHIFT_S, RING / 2 / self._work.clock["rate"].item())
        # What instruments leave is shifted too, and foretells other noise then, so a doubtful step overshoots.
        step = delay / (1 + self._instrumented * np.minimum(delay_error / tuning.OWN_SKEW_S, 1) ** 2)
        shift = ((inputs["shift"] + step) * (clear & self._controls)).clip(self._least_shifts.clip(-longest), longest)
        shift -= inputs["shift"]
        self._move(shift, lag, terms[0])
        delay_error = np.hypot(delay_error, (delay - shift) * (self._controls & ~self._rotors))
        self.found = Found(np.array([inputs["shift"], delay_error]), np.array([inputs["lag"], lag_error]), terms)
        self._bound_state_skews()
        return float(np.abs(shift).max() + np.abs(lag).max())

    def _bound_state_skews(self) -> None:
        """If the controls have shown a skew, the outputs may be that far from the states too."""
        skew = max(tuning.SHARED_SKEW_S, np.abs(self._work.alignment.inputs["shift"]).max())
        for output, place in enumerate(self._work.places):
            self.skew_errors[parameter_span(place)] = skew * self._estimator.skew_sensitivity(output)

    def _longest_lags(self) -> Floats:
        """An actuator's pole and the airframe's fit as well swapped. The actuator is the faster, unless declared."""
        alignment, longest = self._work.alignment, np.full(len(self._controls), MAX_LAG_S)
        for output, _, _, lagged, _ in self._columns:
            if len(lagged):
                sums, slopes = alignment.answers[output], self._estimator.slopes[output] * ~self._controls
                pole = -(sums[:-1] @ slopes) / (sums[-1] + 1e-300)
                longest[lagged] = longest[lagged].clip(0, 1 / max(pole, 1 / MAX_LAG_S))
        return np.asarray(
            np.maximum(longest, np.where(self._unknown, self._shortest_lags, alignment.inputs["declared"]))
        )

    def _weigh_leads(self, output: int, rotors: Ints, rates: Ints) -> None:
        """Rotors' accelerations show about one axis and not the others, so their prior is chosen by evidence."""
        equations, estimator = self._estimator.solver.equations[output], self._estimator
        own = rates - equations.basis.stop
        prior, covariance = equations.extra[np.ix_(own, own)], estimator.solver.matrix(output)[np.ix_(rates, rates)]
        if not (len(rotors) and (covariance.diagonal() > 0).all()):
            return
        # Rotors move together, so the rows may show a mix of their rate terms clearly and none of them alone.
        precision = np.linalg.pinv(covariance, hermitian=True)
        seen, mixes = np.linalg.eigh(precision - np.linalg.pinv(prior, hermitian=True))
        seen = np.maximum(seen, 1e-9 / prior.diagonal().max())  # the precision that the rows alone give
        scores = (estimator.solver.means[output] - equations.centre)[rates] @ precision @ mixes
        sizes = (mixes**2 @ seen) * (estimator.slopes[output, rotors] ** 2 + estimator.slope_variance[output, rotors])
        ratio = (scores**2 / seen).mean()
        self._leads[output] = np.sqrt(ratio / sizes.mean()) if ratio > tuning.CLEAR_SKEW**2 else 0.0
        self._leads[output] *= self._leads[output] > tuning.LEAST_LEAD_S

    def _move(self, shift: Floats, lag: Floats, terms: Floats) -> None:
        if not (shift.any() or lag.any()):
            return
        inputs, solver = self._work.alignment.inputs, self._estimator.solver
        for output, controls, rates, lagged, lags in self._columns:
            step = np.zeros(len(solver.means[output]))
            moves = self._estimator.slopes[output] * shift + terms[output] * lag / (inputs["lag"] + 1e-300)
            step[rates] = moves[controls]
            step[lags] = (self._lag_slopes(output, controls, rates) * lag)[lagged]
            solver.shift(output, step)
            terms[output, controls] += step[rates]
        inputs["shift"] += shift
        inputs["lag"] += lag

    def set_wait(self) -> None:
        alignment = self._work.alignment
        rows = -alignment.inputs["shift"].min(initial=0) * self._work.clock["rate"].item()
        alignment.wait[0] = min(math.ceil(rows), RING // 2)


def _agreed(estimates: Floats, weights: Floats, unknown: Floats) -> tuple[Floats, Floats]:
    """The outputs' common estimate and its deviation. One that stands apart has a rate term of its own."""
    mean = estimates[weights.argmax(axis=0), np.arange(weights.shape[1])]
    for _ in range(2):
        robust = weights / (1 + weights * ((estimates - mean) / tuning.CLEAR_SKEW) ** 2)
        mean = (robust * estimates).sum(axis=0) / (robust.sum(axis=0) + 1e-300)
    return mean, np.where(weights.any(axis=0), (robust.sum(axis=0) + 1e-300) ** -0.5, unknown)


def _pooled(skews: Floats, errors: Floats, timed: Flags) -> tuple[Floats, Floats]:
    """Draw each control's skew to the one that they share, unless it is clearly its own. Returns deviations too.

    Alone, a control that mostly answers noise would be shifted to wherever it best foretells that noise.
    """
    weights = timed / (errors**2 + tuning.OWN_SKEW_S**2)
    shared, error = _agreed(skews[:, None], weights[:, None], np.zeros(1))
    own = tuning.OWN_SKEW_S**2 + ((skews - shared) ** 2 - tuning.CLEAR_SKEW**2 * (errors**2 + error**2)).clip(0)
    kept = timed * own / (own + errors**2)
    variances = np.where(timed, kept * errors**2, tuning.OWN_SKEW_S**2) + (1 - kept) ** 2 * error**2
    return shared + kept * (skews - shared), np.sqrt(variances)
