"""The coarse level's basis: a few hundred smooth splines that lie within an output's own.

A term that is too large is replaced by *parts*: itself on fewer knots or, with many inputs, each pair of them. The
parts are ordinary terms, so their rows are sparse and all that works on a layout works on them.
"""

from dataclasses import replace
from itertools import combinations
from math import prod

import numpy as np

from loftline.arrays import Ints
from loftline.basis.layout import Layout, PlacedTerm
from loftline.learn import tuning
from loftline.spec import Axis, Term


class CoarseBasis:
    def __init__(self, fine: Layout) -> None:
        spec, self.fine = fine.spec, fine
        self.parts: list[list[Term]] = []  # of each of the fine layout's terms
        coarse_terms = []
        for terms, slopes in zip(spec.terms, spec.slopes, strict=True):
            claims = [_claim(len(term.axes)) for term in terms]
            rooms = _share(tuning.COARSE_SIZE - 1 - len(slopes), [prod(term.shape) for term in terms], claims)
            own = [_parts(term, room) if spec.learning.polish else [] for term, room in zip(terms, rooms, strict=True)]
            self.parts += own
            coarse_terms.append(tuple(part for parts in own for part in parts))
        self.layout = Layout(replace(spec, terms=tuple(coarse_terms)))
        self.sizes = [
            1 + len(s) + span.stop - span.start for s, span in zip(spec.slopes, self.layout.spans, strict=True)
        ]

    @property
    def bare(self) -> bool:
        """Whether there are splines, and all of them are left to the detail."""
        return bool(self.fine.terms and not self.layout.terms)

    def pairs(self) -> list[tuple[PlacedTerm, PlacedTerm]]:
        """Each part, after the term that it lies within."""
        owners = [placed for placed, parts in zip(self.fine.terms, self.parts, strict=True) for _ in parts]
        return list(zip(owners, self.layout.terms, strict=True))

    def describe(self, output: int) -> Ints:
        own = (parts for placed, parts in zip(self.fine.terms, self.parts, strict=True) if placed.output == output)
        return describe(self.fine.spec.terms[output], list(own))


def describe(terms: tuple[Term, ...], parts: list[list[Term]] | None = None) -> Ints:
    """A basis as a model file states it. Without parts, it is the terms themselves."""
    numbers = []
    for number, term in enumerate(terms):
        knots = {axis.input: axis.knots for axis in term.axes}
        for part in [term] if parts is None else parts[number]:
            numbers += [number, len(part.axes)]
            for axis in part.axes:
                kept = np.searchsorted(knots[axis.input], axis.knots).tolist()
                numbers += [axis.input, axis.degree, axis.continuity, len(kept), *kept]
    return np.array(numbers, np.int64)


def _claim(rank: int) -> int:
    """In proportion to the fewest coefficients that a cubic of this rank, or its pairs, can have."""
    return int(4**rank if rank <= 3 else 8 * rank * (rank - 1))


def _share(room: int, sizes: list[int], claims: list[int]) -> list[int]:
    """Divide the room by claim. What a small term does not need goes to the others."""
    shares, left = [0] * len(sizes), sum(claims)
    for k in sorted(range(len(sizes)), key=lambda k: sizes[k] / claims[k]):
        shares[k] = min(sizes[k], max(room * claims[k] // left, 1))
        room, left = room - shares[k], left - claims[k]
    return shares


def _parts(term: Term, room: int) -> list[Term]:
    rank = len(term.axes)
    if rank <= 2 or room >= prod(min(size, tuning.LEAST_TENSOR_SIDE) for size in term.shape):
        return [_thinned(term, room)]
    width = 2 if room >= 2 * rank * (rank - 1) else 1  # a pair needs four coefficients
    parts = [replace(term, axes=axes) for axes in combinations(term.axes, width)]
    rooms = _share(int(room * tuning.PAIR_ROOM), [prod(part.shape) for part in parts], [1] * len(parts))
    return list(dict.fromkeys(_thinned(part, share) for part, share in zip(parts, rooms, strict=True)))


def _thinned(term: Term, room: int) -> Term:
    """The term with at most this many coefficients. An axis that the spec makes finer stays somewhat finer."""
    shape, sizes = term.shape, [1] * len(term.axes)
    if prod(shape) <= room:
        return term
    while fitting := [k for k, n in enumerate(sizes) if n < shape[k] and prod(sizes) // n * (n + 1) <= room]:
        sizes[min(fitting, key=lambda k: (min(sizes[k], term.axes[k].order), sizes[k] ** 2 / shape[k]))] += 1
    axes = (_axis_of_size(axis, size) for axis, size in zip(term.axes, sizes, strict=True) if size > 1)
    return replace(term, axes=tuple(axes))


def _axis_of_size(axis: Axis, size: int) -> Axis:
    """The smoothest splines within this axis's that number at most `size`."""
    if size >= axis.size:
        return axis
    if size <= axis.order:
        return Axis(axis.input, (axis.knots[0], axis.knots[-1]), size - 1, 0)
    cells = min(size - axis.degree, axis.cells)
    kept = np.rint(np.linspace(0, axis.cells, cells + 1)).astype(int)
    return Axis(axis.input, tuple(axis.knots[k] for k in kept), axis.degree, axis.degree - 1)


def basis_size(numbers: Ints) -> int:
    """The splines in a basis that `describe` has stated, or -1 if the numbers state none."""
    rest, size = iter(numbers.tolist()), 0
    try:
        for _term in rest:
            sides = []
            for _ in range(next(rest)):
                _input, degree, continuity, knots = next(rest), next(rest), next(rest), next(rest)
                sides.append(degree + 1 + (len([next(rest) for _ in range(knots)]) - 2) * (degree - continuity))
            size += prod(sides)
    except StopIteration:
        return -1
    return size
