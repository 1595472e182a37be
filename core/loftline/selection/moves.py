"""The terms that may be tried: new ones, and small changes to one that is in the model."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations

import numpy as np

from loftline.arrays import Floats
from loftline.spec import Axis, Spec, Term
from loftline.spec.grid import resolve_continuity

MOST_INPUTS, MOST_AXES, MOST_COEFFICIENTS = 4, 3, 200  # in one term
MOST_CELLS = 24
PLACES = 32  # at which a knot is tried, evenly over what was flown
NEAREST_KNOTS, SHIFT = 0.6, 0.4  # of the step between those places: the least gap, and how far a knot is nudged
EDGE_SHARE = 0.005  # of the rows, which must lie beyond any knot
KNOT_DIGITS = 3  # of the flown span
FEWEST_LEVELS = 4  # an input with fewer values, such as a doublet's, shows no curve
MOST_PAIRED = 32  # inputs; of more, pairs start only as products, and grow from there


class Moves:
    def __init__(self, spec: Spec, x: Floats, named: Sequence[int]) -> None:
        """`x` is (inputs, rows). `named` are the inputs that moved."""
        self._inputs, self._named = spec.inputs, named
        self._places = {index: self._knot_places(index, x[index]) for index in named}
        self.grids = {index: _round_grids(places) for index, places in self._places.items()}  # each is one choice
        self._curved = [index for index in named if len(np.unique(x[index])) >= FEWEST_LEVELS]

    def first_terms(self) -> Iterator[Term]:
        for index in self._curved:
            yield Term((), (self._axis(index, 3),))
            yield Term((), (self._axis(index, 3, self._even(index, 6)),))
        for first, second in combinations(self._named, 2):
            yield self._times(self._times(Term((), ()), first), second)
        if len(self._named) <= MOST_PAIRED:
            for first, second in permutations(self._curved, 2):
                yield self._times(Term((), (self._axis(second, 3, self._even(second, 2)),)), first)
            for pair in combinations(self._curved, 2):
                yield Term((), tuple(self._axis(index, 3) for index in pair))

    def children(self, term: Term) -> Iterator[Term]:
        """The term times one more input, as it is and with its axes straight."""
        straight = Term(term.multipliers, ())
        for axis in term.axes:
            straight = self._times(straight, axis.input)
        for index in (index for index in self._named if index not in term.inputs):
            yield from filter(is_allowed, {self._times(term, index), self._times(straight, index)})
            if index in self._curved:
                bent = _with(straight, self._axis(index, 1, self._even(index, 4)))
                if is_allowed(bent):
                    yield bent

    def reshaped(self, term: Term, borrowed: Iterable[Axis]) -> Iterator[Term]:
        """With one input fewer, or with another degree or grid along one. `borrowed` are other terms' axes."""
        for index in term.inputs:
            own = next((axis for axis in term.axes if axis.input == index), None)
            rest = _without(term, index)
            yield rest
            yield _multiplied(rest, index)
            yield _with(rest, self._axis(index, 1))
            if index in self._curved:
                inner = own.knots[1:-1] if own else ()
                grids = [(2, ()), (3, ()), (1, inner), (3, inner), (3, self._even(index, 2 * len(inner) + 2))]
                yield from (_with(rest, self._axis(index, degree, knots)) for degree, knots in grids)
                yield from (_with(rest, axis) for axis in borrowed if axis.input == index)

    def bare(self, term: Term) -> Iterator[tuple[Term, Axis]]:
        """Along each input, the term with no knots at all, from which knots may be placed afresh."""
        for index in (index for index in term.inputs if index in self._curved):
            for degree in (1, 3):
                yield _with(_without(term, index), axis := self._axis(index, degree)), axis

    def tabled(self, term: Term) -> Iterator[Term]:
        """Along each input, straight between round numbers, as wind-tunnel tables and simulators are."""
        for index in (index for index in term.inputs if index in self._curved):
            yield from (_with(_without(term, index), self._axis(index, 1, grid)) for grid in self.grids[index])

    def free_places(self, axis: Axis) -> Floats:
        places = self._places[axis.input]
        if len(places) < 2 or axis.cells >= MOST_CELLS or axis.degree == 2:
            return places[:0]
        to_nearest_knot = np.abs(places[:, None] - axis.knots).min(axis=1)
        return np.asarray(places[to_nearest_knot > NEAREST_KNOTS * np.ptp(places) / PLACES])

    def with_knots(self, term: Term, axis: Axis, inner: Iterable[float]) -> tuple[Term, Axis]:
        new = self._axis(axis.input, axis.degree, inner)
        return _with(_without(term, axis.input), new), new

    def shifted(self, term: Term, index: int, knot: float) -> Iterator[Term]:
        """Without this knot, or with it moved a little."""
        axis = next(axis for axis in term.axes if axis.input == index)
        others, places = set(axis.knots[1:-1]) - {knot}, self._places[index]
        yield self.with_knots(term, axis, others)[0]
        step = np.ptp(places) / PLACES if len(places) else 0.0
        for place in _rounded(knot + step * np.array([-SHIFT, SHIFT]), PLACES * step) if step else ():
            apart = min(abs(place - other) for other in (*others, axis.knots[0], axis.knots[-1]))
            if places[0] <= place <= places[-1] and apart > NEAREST_KNOTS * step:
                yield self.with_knots(term, axis, [*others, place])[0]

    def _times(self, term: Term, index: int) -> Term:
        """An input whose zero lies far outside its range comes as a straight axis, so that its offset is free."""
        entry = self._inputs[index]
        if max(entry.low, -entry.high) > (entry.high - entry.low) / 2:
            return _with(term, self._axis(index, 1))
        return _multiplied(term, index)

    def _axis(self, index: int, degree: int, inner: Iterable[float] = ()) -> Axis:
        entry = self._inputs[index]
        knots = entry.low, *sorted(map(float, inner)), entry.high
        return Axis(index, knots, degree, resolve_continuity(degree, None))

    def _even(self, index: int, cells: int) -> set[float]:
        places = self._places[index]
        return set(places[len(places) * np.arange(1, cells) // cells].tolist()) if len(places) else set()

    def _knot_places(self, index: int, values: Floats) -> Floats:
        entry = self._inputs[index]
        low, high = np.quantile(values.clip(entry.low, entry.high), [EDGE_SHARE, 1 - EDGE_SHARE])
        if not high > low:
            return np.empty(0)
        places = np.unique(_rounded(np.linspace(low, high, PLACES + 2)[1:-1], high - low))
        return np.asarray(places[(places > entry.low) & (places < entry.high)])


def is_allowed(term: Term) -> bool:
    """A constant and a slope are in every output already."""
    is_line = len(term.inputs) < 2 and all(axis.size < 3 for axis in term.axes)
    small = len(term.inputs) <= MOST_INPUTS and len(term.axes) <= MOST_AXES and np.prod(term.shape) <= MOST_COEFFICIENTS
    return bool(small and not is_line and all(axis.cells <= MOST_CELLS for axis in term.axes))


def _multiplied(term: Term, index: int) -> Term:
    return Term(tuple(sorted((*term.multipliers, index))), term.axes)


def _with(term: Term, axis: Axis) -> Term:
    return Term(term.multipliers, tuple(sorted((*term.axes, axis), key=lambda one: one.input)))


def _without(term: Term, index: int) -> Term:
    return Term(tuple(i for i in term.multipliers if i != index), tuple(a for a in term.axes if a.input != index))


def _round_grids(places: Floats) -> list[tuple[float, ...]]:
    """The multiples of 1, 2 or 5 times a power of ten among these places, where there are a few."""
    if len(places) < 2:
        return []
    steps = 10.0 ** (np.floor(np.log10(span := np.ptp(places))) - 1) * np.array([1, 2, 5, 10, 20, 50])
    grids = (step * np.arange(np.ceil(places[0] / step), np.floor(places[-1] / step) + 1) for step in steps)
    inside = (_rounded(grid, span).clip(places[0], places[-1]) for grid in grids if 0 < len(grid) < MOST_CELLS // 2)
    return [tuple(grid.tolist()) for grid in inside]


def _rounded(values: Floats, span: float) -> Floats:
    digits = KNOT_DIGITS - 1 - int(np.floor(np.log10(span)))
    return np.array([round(value, digits) + 0.0 for value in values.tolist()])
