"""Where every term's coefficients lie in a model's flat arrays.

An output is

    constant + sum(slope * input) + sum(term),    term = product(input / reach) * spline(inputs)

where an input's reach is the largest magnitude in its range. A gain g on control u turns a term T into
g T(x) + (1 - g) T(x with u at neutral), and gains on several controls multiply. Each product in that expansion is
a *piece*: the term with some of its controls pinned at neutral. While all gains are 1, only the unpinned piece counts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np

from loftline.arrays import Floats
from loftline.spec import Spec, Term


@dataclass(frozen=True)
class PlacedTerm:
    output: int
    term: Term
    offset: int  # of its B-spline coefficients, in C order of `term.shape`
    local_offset: int  # of its Bernstein coefficients, in C order of (*cells, *orders)
    first_cell: int  # in the numbering of all terms' cells

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + prod(self.term.shape))

    @property
    def local_span(self) -> slice:
        return slice(self.local_offset, self.local_offset + self.term.cells * self.term.block)

    @property
    def cell_span(self) -> slice:
        return slice(self.first_cell, self.first_cell + self.term.cells)


@dataclass(frozen=True)
class Piece:
    placed: PlacedTerm
    live: tuple[int, ...]  # controls that weigh it by their gain
    pinned: tuple[int, ...]  # controls held at neutral, which weigh it by one minus their gain
    multipliers: tuple[int, ...]  # those of the term that are not pinned
    scale: float  # the pinned multipliers' values, over every multiplier's reach

    def weight(self, gains: Floats) -> float:
        """What multiplies it under a version's gains, which are shaped (outputs, inputs)."""
        own = gains[self.placed.output]
        return float(self.scale * own[list(self.live)].prod() * (1 - own[list(self.pinned)]).prod())


class Layout:
    """Terms lie output by output, so each output's B-spline coefficients are one slice."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.low, self.high, self.neutral = np.array([(i.low, i.high, i.neutral) for i in spec.inputs]).T.copy()
        self.centre, self.half_range = (self.low + self.high) / 2, (self.high - self.low) / 2
        self.reach = np.maximum(np.abs(self.low), np.abs(self.high))
        self.terms: list[PlacedTerm] = []
        self.spans: list[slice] = []
        self.size = self.local_size = self.cells = 0
        for output, terms in enumerate(spec.terms):
            start = self.size
            for term in terms:
                self.terms.append(PlacedTerm(output, term, self.size, self.local_size, self.cells))
                self.size += prod(term.shape)
                self.local_size += term.cells * term.block
                self.cells += term.cells
            self.spans.append(slice(start, self.size))
        self.pieces = [piece for placed in self.terms for piece in self._pieces(placed) if piece.scale]

    def _pieces(self, placed: PlacedTerm) -> Iterator[Piece]:
        multipliers = placed.term.multipliers
        controls = [index for index in placed.term.inputs if index in self.spec.controls]
        for count in range(len(controls) + 1):
            for pinned in combinations(controls, count):
                live = tuple(index for index in controls if index not in pinned)
                scale = prod((self.neutral[i] if i in pinned else 1.0) / self.reach[i] for i in multipliers)
                yield Piece(placed, live, pinned, tuple(i for i in multipliers if i not in pinned), float(scale))
