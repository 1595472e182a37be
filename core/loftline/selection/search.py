"""The search for one output's terms: add the best, reshape each, drop what no longer pays, and whiten again."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.logs.collinearity import moving, standardised
from loftline.selection.band import Whitening, control_functions, pool, whitening_for
from loftline.selection.columns import Columns
from loftline.selection.evidence import LEAST_NOISE, SIGNAL_TO_NOISE, Gain, Posterior, Regression
from loftline.selection.moves import Moves, is_allowed
from loftline.spec import Axis, Spec, Term

# What a term must earn, in nats of evidence. Each is about the logarithm of how many such choices there are.
TERM_COST, INPUT_COST, KNOT_COST = 6.0, 2.0, 2.5
CROSS_CONTROL_COST = 20.0  # for each control after the first: few interact, and a mixer makes many seem to
KNOWN_KNOT_COST = 0.5  # for a knot that another term has too: a table's breakpoints are shared
# Feedback biases a slope by about var(residual) / var(signal), and a false term can earn this share of that a row.
FEEDBACK_SHARE = 0.09
LEAST_STEP = 0.5  # nats; a smaller improvement is not worth another round
SETTLED = 0.05  # of a term's evidence: one whose evidence has moved by less is not reshaped again
KNOT_ROWS = 50_000  # enough for the quantiles between which knots are tried
ROUNDS, TERMS_A_ROUND, RESHAPINGS = 8, 4, 2
MOST_TERMS, MOST_COEFFICIENTS = 24, 1200  # of one output
# Multiplications, so that the result does not depend on the machine. After the first count, a term's knots are placed
# afresh only once. After the second, about half a minute's worth, no new round starts.
THOROUGH_WORK, MOST_WORK = 4e9, 1.5e11
LINE, BIAS = "line", "bias"  # the blocks that are always there


class Chosen(NamedTuple):
    terms: dict[Term, float]  # each with the evidence that it adds to the others, in nats
    slopes: dict[int, tuple[float, float]]  # by input that moved: its effect and that one's error, over the output's


class Search:
    def __init__(self, spec: Spec, output: int, x: Floats, y: Floats, step: float, known: Iterable[Axis]) -> None:
        """`known` are the axes that other outputs chose."""
        pooled = pool(spec, x, y, spec.slopes[output])
        means = pooled.points.mean(axis=2)
        self._named = moving(spec, means.T, spec.slopes[output])
        self._columns = Columns(spec, pooled.points)
        self._moves = Moves(spec, x[:: -(-len(x) // KNOT_ROWS)].T, self._named)
        self._fixed = {LINE: np.vstack([np.ones(len(pooled.y)), standardised(means[self._named].T).T])}
        if len(bias := control_functions(spec, pooled, tuple(self._named), step)):
            self._fixed[BIAS] = bias
        self._y = standardised(pooled.y)
        self._known, self._terms, self._settled = set(known), list[Term](), dict[Term, float]()
        self._regrown: set[tuple[tuple[int, ...], ...]] = set()  # the kinds of term whose knots were placed afresh
        self._controls, self._work = set(spec.controls), 0
        self._model: Regression
        self._whiten(self._y - np.linalg.lstsq(self._fixed[LINE].T, self._y)[0] @ self._fixed[LINE])

    def run(self, progress: Callable[[float], None]) -> Chosen:
        for number in range(ROUNDS):
            added = self._add_terms()
            self._whiten(self._y - self._model.posterior().coefficients @ np.vstack(list(self._raw_blocks())))
            changed = [self._revisit(term) for term in list(self._terms)]
            progress((number + 1) / ROUNDS)
            if not (added or any(changed)) or self._work > MOST_WORK:
                break
        gains = {term: self._model.own_gain(term).nats for term in self._terms}
        posterior, line = self._model.posterior(), self._model.owned(LINE)
        # In the band, but with every row: an input may act only where rows were weighed down.
        motion = Whitening(self._white.taps, np.ones_like(self._white.weights))(np.vstack([self._fixed[LINE], self._y]))
        sizes = motion[:-1].std(axis=1) / (motion[-1].std() or 1.0)
        effects = np.column_stack([posterior.coefficients[line], posterior.standard_errors[line]]) * sizes[:, None]
        slopes = {
            index: (effect, error) for index, (effect, error) in zip(self._named, effects[1:].tolist(), strict=True)
        }
        return Chosen(gains, slopes)

    def _raw_blocks(self) -> Iterator[Floats]:
        yield from self._fixed.values()
        yield from map(self._columns.of, self._terms)

    def _whiten(self, residuals: Floats) -> None:
        old = self._model.variances if self._terms else {}
        self._white = whitening_for(self._y - residuals, residuals * (residuals.std() > LEAST_NOISE))
        self._model = Regression(self._white(self._y), self._white.rows)
        for key, raw in zip([*self._fixed, *self._terms], self._raw_blocks(), strict=True):
            columns = self._white(raw)
            self._model.add(key, columns, old.get(key, SIGNAL_TO_NOISE[-1] / len(self._y) if key == LINE else 0.0))
        self._retune()

    def _retune(self) -> None:
        for key in [key for key in self._model.variances if key != LINE]:
            self._model.own_gain(key)

    def _add_terms(self) -> bool:
        """A term gains less as others come in, so only the best so far needs scoring again."""
        posterior, ties, heap = self._model.posterior(), count(), list[tuple[float, int, Posterior, Term]]()

        def offer(terms: Iterable[Term]) -> None:
            for term in dict.fromkeys(terms):
                if term not in self._terms:
                    heapq.heappush(heap, (-self._profit(term, posterior)[0], next(ties), posterior, term))

        offer([*self._moves.first_terms(), *(child for term in self._terms for child in self._moves.children(term))])
        added = 0
        while heap and heap[0][0] < 0 and added < TERMS_A_ROUND and self._has_room():
            _, _, scored_by, term = heapq.heappop(heap)
            if scored_by is not posterior:
                offer([term])
            elif (term := self._improved(term, posterior)) not in self._terms:
                self._insert(term, posterior)
                added, posterior = added + 1, self._model.posterior()
                offer(self._moves.children(term))
        return bool(added)

    def _has_room(self) -> bool:
        return len(self._terms) < MOST_TERMS and len(self._model.columns) < MOST_COEFFICIENTS

    def _insert(self, term: Term, posterior: Posterior) -> None:
        self._terms.append(term)
        self._model.add(term, self._white(self._columns.of(term)), self._profit(term, posterior)[1].variance)
        self._retune()

    def _revisit(self, term: Term) -> bool:
        """Take a term out, and put back its best form if that still pays. True if anything changed."""
        nats = self._model.own_gain(term).nats
        if abs(nats - self._settled.get(term, np.inf)) < SETTLED * nats:
            return False
        self._terms.remove(term)
        self._model.remove(term)
        posterior = self._model.posterior()
        better = self._improved(term, posterior)
        profit, gain = self._profit(better, posterior)
        if kept := profit > 0 and better not in self._terms:
            self._insert(better, posterior)
            self._settled[better] = gain.nats
        return not kept or better != term

    def _improved(self, term: Term, posterior: Posterior) -> Term:
        profits: dict[Term, float] = {}

        def profit(one: Term) -> float:
            if one not in profits:
                profits[one] = self._profit(one, posterior)[0] if is_allowed(one) else -np.inf
            return profits[one]

        def best_of(one: Term, rivals: Iterable[Term]) -> Term:
            return max([one, *rivals], key=lambda rival: profit(rival) - LEAST_STEP * (rival != one))

        def grown(one: Term, axis: Axis) -> Term:
            while (knot := self._best_knot(one, axis, posterior)) is not None:
                more, axis = self._moves.with_knots(one, axis, (*axis.knots[1:-1], knot))
                if best_of(one, [more]) == one:
                    break
                one = more
            return one

        def tidied(one: Term, index: int) -> Term:
            for knot in next((axis.knots[1:-1] for axis in one.axes if axis.input == index), ()):
                one = best_of(one, self._moves.shifted(one, index, knot))
            return one

        for number in range(RESHAPINGS):
            before = term
            term = best_of(term, self._moves.reshaped(term, self._borrowed()))
            if not number and (self._work < THOROUGH_WORK or (term.multipliers, term.inputs) not in self._regrown):
                self._regrown.add((term.multipliers, term.inputs))
                term = best_of(term, [*self._moves.tabled(term), *(grown(*start) for start in self._moves.bare(term))])
            for place in range(len(term.axes)):
                term = tidied(grown(term, term.axes[place]), term.axes[place].input)
            if term == before:
                break
        return term

    def _best_knot(self, term: Term, axis: Axis, posterior: Posterior) -> float | None:
        if not len(places := self._moves.free_places(axis)):
            return None
        own = self._white(self._columns.of(term))
        return float(places[posterior.scores(own, self._white(self._columns.of_knots(term, axis, places))).argmax()])

    def _borrowed(self) -> list[Axis]:
        axes = self._known | {axis for term in self._terms for axis in term.axes}
        return sorted((axis for axis in axes if axis.cells > 1), key=lambda axis: (axis.input, axis.degree, axis.knots))

    def _profit(self, term: Term, posterior: Posterior) -> tuple[float, Gain]:
        gain = posterior.gain(columns := self._white(self._columns.of(term)))
        self._work += columns.size * (len(columns) + len(self._model.columns))
        known = {(axis.input, knot) for axis in self._borrowed() for knot in axis.knots}
        unexplained = posterior.misfit / self._model.total
        feedback = FEEDBACK_SHARE * self._white.colour * unexplained * self._model.rows / 2
        cost = TERM_COST + INPUT_COST * len(term.inputs) + feedback
        cost += CROSS_CONTROL_COST * max(len(self._controls.intersection(term.inputs)) - 1, 0)
        for axis in term.axes:
            each = [KNOWN_KNOT_COST if (axis.input, knot) in known else KNOT_COST for knot in axis.knots[1:-1]]
            cost += min(sum(each), KNOT_COST) if axis.knots[1:-1] in self._moves.grids[axis.input] else sum(each)
        return gain.nats - cost, gain
