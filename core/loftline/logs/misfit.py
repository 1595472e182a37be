"""How badly a trial timing explains a log: a quick polynomial stand-in for the full fit.

The error is summed over cells of time and frequency. Where the inputs only answer noise or gusts, a regression finds
the controller and not the aircraft. So cells count first by how much the inputs move in them, and then by coherence.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import msgspec
import numpy as np

from loftline.arrays import Floats, Ints
from loftline.conditioning import Conditioner
from loftline.logs.channels import LogError
from loftline.logs.clock import end_to_end, usual_step
from loftline.logs.spectra import cell_grams, octaves, window_length
from loftline.spec import Spec

LONGEST_LAG_S = 2.0  # a jet engine's
LAGS_A_STRETCH = 25  # a lag can be seen only in unbroken time many times its length
# Of a long log, only the liveliest stretches are searched. Of their rows, evenly spread ones are scored.
STRETCHES, STRETCH_ROWS, STRETCH_S = 4, 16_384, 30.0
LONGEST_STRETCH = 8  # times STRETCH_ROWS: how far a fast log's stretch grows to last STRETCH_S
LIVELINESS_STRIDE = 8  # rows; a spread needs only some of them
SCORED_ROWS = 16_384
LEAST_ROWS = 64
WINDOW_S = 3.0  # about one doublet and its response
MOST_FEATURES = 100  # an output; past this, polynomials of lower degree stand in for its splines
EXCITED_SHARE = 0.7  # of the inputs' energy: the cells that hold this much set the level of deliberate motion
COHERENCE_POWER = 4  # a cell that is half explained counts a sixteenth
LEAST_COHERENCE = 1e-3  # so that a log which nothing explains keeps its weights
REWEIGHTINGS = 3  # a tumble has lost its weight by then
RESTART_STEPS = 1000  # put between flights: a gap at which the filters surely restart
ROUNDING = 1e-9  # of a signal's size: a smaller spread is no motion
# In variances of the standardised features and output:
RIDGE = 1e-9  # only to make collinear features solvable
LEAST_ERROR = 1e-12  # keeps an exact fit's weights finite


class Timing(NamedTuple):
    lags: tuple[float, ...]  # of the inputs whose lag is "auto"
    delay: float = 0.0  # of those of them that state none
    version: int = 0  # of the inputs, if there are several
    rate_terms: bool = False  # whether each rotor's rate of change is a regressor too, for its acceleration torque


class Misfit:
    """Given a timing: each window's part of 1 - R2, averaged over outputs, so that no one well-fitted output rules."""

    def __init__(self, spec: Spec, versions: Sequence[Floats], y: Floats, t: Floats, columns: list[int]) -> None:
        """`columns` are the inputs whose timing is in question."""
        self.step = usual_step(t[: STRETCHES * STRETCH_ROWS])
        stretch = int(np.clip(STRETCH_S / (self.step or 1), STRETCH_ROWS, LONGEST_STRETCH * STRETCH_ROWS))
        rows = liveliest(versions[0], columns, stretch)
        self._spec, self._versions, self._y = spec, [x[rows] for x in versions], y[rows]
        self._monomials = {
            output: _monomials(spec, output) for output, named in enumerate(spec.slopes) if set(named) & set(columns)
        }
        self.rotors = [index for index in columns if spec.inputs[index].is_rotor]
        # Times repeat from flight to flight, so rows are told apart by a clock that only jumps at a restart.
        self._t = end_to_end(t[rows], RESTART_STEPS * self.step + 1)
        # A restart drops rows until the lag has settled. All trials are scored on those that the longest leaves.
        self.longest = min(LONGEST_LAG_S, len(rows) * self.step / LAGS_A_STRETCH)
        x, _, unlagged = self._conditioned(prompt := self.alike(0.0))
        while 2 * len(times := self._conditioned(self.alike(self.longest))[2]) < len(unlagged):
            self.longest /= 2
        if len(times) < LEAST_ROWS:
            raise LogError(f'only {len(times)} rows come in unbroken runs, too few for lag = "auto"; give the lag in s')
        self._scored = times[:: -(-len(times) // SCORED_ROWS)]
        self._length = window_length(len(self._scored), usual_step(self._scored), WINDOW_S)
        self._bins = np.array([band.stop - band.start for band in octaves(self._length // 2 + 1)])
        self._motion = cell_grams(_standardised(x[self._scored_rows(unlagged)])[0][columns], self._length)
        self._known: dict[Timing, Floats] = {}
        self._excited = self._excitation()
        self._weights = {o: _normalised(self._bins * self._excited, own) for o, own in self._grams(prompt)[0].items()}
        self.voting = np.ones(len(self._monomials), np.bool_)  # the outputs that count

    def __call__(self, timing: Timing) -> Floats:
        return np.asarray(self.by_output(timing)[self.voting].mean(axis=0))

    def by_output(self, timing: Timing) -> Floats:
        if timing not in self._known:
            pairs = ((grams, self._weights[output]) for output, grams in self._grams(timing)[0].items())
            self._known[timing] = np.array([(w * _errors(grams, _solve(grams, w))).sum(axis=1) for grams, w in pairs])
        return self._known[timing]

    def alike(self, lag: float, delay: float = 0.0, version: int = 0, rate_terms: bool = False) -> Timing:
        return Timing((lag,) * len(self._spec.unknown_lags), delay, version, rate_terms)

    def weigh_by_coherence(self, timings: Sequence[Timing]) -> None:
        """Each output at its timing. Half of a cell's noise is its octave's, or cells that fit by chance would rule."""
        self._known.clear()
        for output, timing in zip(self._monomials, timings, strict=True):
            grams = self._grams(timing)[0][output]
            for _ in range(REWEIGHTINGS):
                errors = _errors(grams, _solve(grams, self._weights[output]))
                usual = np.quantile(errors, 0.5, axis=0, weights=self._excited, method="inverted_cdf")
                noise = (errors + usual) / 2 + LEAST_ERROR
                coherence = np.maximum(1 - noise / (grams[..., -1, -1] + LEAST_ERROR), 0) + LEAST_COHERENCE
                weights = self._bins * np.sqrt(self._excited) * coherence**COHERENCE_POWER / noise
                self._weights[output] = _normalised(weights, grams)

    def own_motion(self) -> Floats:
        """For each of `columns`, the share of its motion that the others do not explain."""
        gram = np.tensordot(self._bins * self._excited, self._motion, 2)
        sizes = np.sqrt(gram.diagonal()) + np.finfo(float).tiny ** 0.25
        return 1 / np.linalg.inv(gram / np.outer(sizes, sizes) + RIDGE * np.eye(len(gram))).diagonal()

    def slopes(self, timing: Timing) -> Floats:
        """The stand-in's derivatives at the middle of the flight, shaped (outputs, inputs)."""
        by_output, scales = self._grams(timing)
        slopes = np.zeros_like(scales)
        for output, grams in by_output.items():
            solution = _solve(grams, self._bins * self._excited)
            for index in self._spec.slopes[output]:
                slopes[output, index] = solution[self._monomials[output].index((index,))]
        return slopes * scales

    def _excitation(self) -> Floats:
        """From 0 to 1. Deliberate inputs gather in a few cells, and the answer to noise spreads thinly over all."""
        power = self._motion.trace(axis1=2, axis2=3) + LEAST_ERROR
        power[:, 0] = LEAST_ERROR  # trim shows no timing
        order = np.argsort(-power, axis=None)
        energy = np.cumsum((power * self._bins).ravel()[order])
        level = power.ravel()[order[np.searchsorted(energy, EXCITED_SHARE * energy[-1])]]
        return np.asarray(power / (power + level))

    def _grams(self, timing: Timing) -> tuple[dict[int, Floats], Floats]:
        """By output: the cells' products of its features and itself. Then what scales each slope back."""
        raw_x, raw_y, t = self._conditioned(timing)
        rows = self._scored_rows(t)
        (x, x_sizes), (y, y_sizes) = _standardised(raw_x[rows]), _standardised(raw_y[rows])
        rotors = self.rotors if timing.rate_terms else []
        rates = {index: _standardised(np.gradient(raw_x[:, index], t)[rows, None])[0][0] for index in rotors}
        grams = {}
        for output, monomials in self._monomials.items():
            features = [x[list(factors)].prod(axis=0) for factors in monomials]
            features += [rates[index] for index in self._spec.slopes[output] if index in rates]
            table = np.array([*features, y[output]])
            table[:, np.isnan(raw_y[rows, output])] = 0  # a row of zeros fits any regression
            grams[output] = cell_grams(table, self._length)
        with np.errstate(over="ignore"):
            return grams, np.nan_to_num(y_sizes / x_sizes.T)

    def _scored_rows(self, t: Floats) -> Ints:
        return np.asarray(np.minimum(np.searchsorted(t, self._scored), len(t) - 1))

    def _conditioned(self, timing: Timing) -> tuple[Floats, Floats, Floats]:
        spec = with_timing(
            self._spec,
            {name: (lag, timing.delay) for name, lag in zip(self._spec.unknown_lags, timing.lags, strict=True)},
        )
        x, y, t = Conditioner(spec).process(self._versions[timing.version], self._y, self._t)
        assert t is not None
        return x, y, t


def with_timing(spec: Spec, timings: dict[str, tuple[float, float]]) -> Spec:
    """`timings` holds a lag and a delay by input. A delay that the spec states is kept."""
    inputs = {entry.name: entry for entry in spec.inputs}
    for name, (lag, delay) in timings.items():
        inputs[name] = msgspec.structs.replace(inputs[name], lag=lag, delay=inputs[name].delay or delay)
    return replace(spec, inputs=tuple(inputs.values()))


def _normalised(weights: Floats, grams: Floats) -> Floats:
    return np.asarray(weights / (weights * (grams[..., -1, -1] + LEAST_ERROR)).sum())


def _solve(grams: Floats, weights: Floats) -> Floats:
    gram = np.tensordot(weights, grams, 2)
    ridge = RIDGE * (gram.trace() or 1.0) / len(gram) * np.eye(len(gram) - 1)
    return np.append(np.linalg.solve(gram[:-1, :-1] + ridge, gram[:-1, -1]), -1.0)


def _errors(grams: Floats, solution: Floats) -> Floats:
    return np.asarray(np.maximum(grams @ solution @ solution, 0))


def _standardised(columns: Floats) -> tuple[Floats, Floats]:
    """Each column as a row with a mean of 0 and a spread of 1, and the spreads. NaN counts as the mean."""
    signals = np.array(columns.T, order="C")
    for signal in signals:
        if (missing := np.isnan(signal)).any():
            signal[missing] = 0.0 if missing.all() else signal[~missing].mean()
    rounding = ROUNDING * np.abs(signals).max(axis=1, keepdims=True) + np.finfo(float).tiny
    sizes = np.maximum(signals.std(axis=1, keepdims=True), rounding)
    return (signals - signals.mean(axis=1, keepdims=True)) / sizes, sizes


def liveliest(x: Floats, columns: list[int], length: int) -> Ints:
    if len(x) <= STRETCHES * length:
        return np.arange(len(x))
    count = max(STRETCHES, len(columns))
    length = max(STRETCHES * length // count, STRETCH_ROWS // 2)
    starts = np.arange(0, len(x) - length + 1, length)
    spread = np.array([x[start : start + length : LIVELINESS_STRIDE, columns].std(axis=0) for start in starts])
    # Each input gets its turn to choose, since test points excite one control at a time.
    ranked = dict.fromkeys(np.argsort(-spread, axis=0).ravel().tolist())
    chosen = sorted(list(ranked)[:count])
    return (starts[chosen, None] + np.arange(length)).ravel()


def _monomials(spec: Spec, output: int) -> list[tuple[int, ...]]:
    for degree in (3, 2, 1):
        found = {(), *((index,) for index in spec.slopes[output])}
        for term in spec.terms[output]:
            for power in range(degree + 1):
                for factors in combinations_with_replacement([axis.input for axis in term.axes], power):
                    # Inputs are centred here, so a product brings its factors along.
                    found |= {factors, tuple(sorted(factors + term.multipliers))}
        if len(found) <= MOST_FEATURES:
            break
    return sorted(found)
