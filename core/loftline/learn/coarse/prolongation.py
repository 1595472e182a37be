"""The coarse level as coefficients of the output's own B-splines, exactly, by knot insertion along each axis."""

from math import prod
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.extraction import refinement
from loftline.basis.tables import MAX_ORDER
from loftline.jit import inline, kernel
from loftline.learn.coarse.basis import CoarseBasis
from loftline.spec import Axis
from loftline.spec.limits import MAX_SPLINE_INPUTS

# `source` counts among the output's parameters, and `target` among the fine layout's coefficients. A part that is its
# term has rank 0, and is copied. `row` is where an axis starts in the tables.
PART = np.dtype(
    [(name, "i8") for name in ("source", "target", "size", "rank")]
    + [(name, "i8", MAX_SPLINE_INPUTS) for name in ("row", "coarse", "fine", "width")]
)


class Prolongation(NamedTuple):
    parts: Records
    first_part: Ints  # (outputs + 1)
    first: Ints  # as `basis.extraction.refinement` gives them, for one axis after another
    weights: Floats
    scratch: Floats  # (2, the largest step but the last)
    costs: Ints  # (outputs): multiplications


def build_prolongation(basis: CoarseBasis) -> Prolongation:
    pairs, spec = basis.pairs(), basis.fine.spec
    parts, costs, largest = np.zeros(len(pairs), PART), np.zeros(len(spec.outputs), np.int64), 0
    rows: dict[tuple[Axis | None, Axis], int] = {}
    for record, (whole, part) in zip(parts, pairs, strict=True):
        output, kept = whole.output, {axis.input: axis for axis in part.term.axes}
        record["source"] = 1 + len(spec.slopes[output]) + part.offset - basis.layout.spans[output].start
        record["target"], record["size"] = whole.offset, (size := prod(part.term.shape))
        record["rank"] = 0 if part.term == whole.term else len(whole.term.axes)
        costs[output] += size
        for k in reversed(range(record["rank"])):
            fine = whole.term.axes[k]
            coarse = kept.get(fine.input)
            record["row"][k] = rows.setdefault((coarse, fine), sum(axis.size for _, axis in rows))
            record["fine"][k] = fine.size
            record["coarse"][k], record["width"][k] = (coarse.size, coarse.order) if coarse else (1, 1)
            largest, size = max(largest, size), size // int(record["coarse"][k]) * fine.size
            costs[output] += size * record["width"][k]
    total = sum(fine.size for _, fine in rows)
    first, weights = np.zeros(total, np.int64), np.ones((total, MAX_ORDER))
    for (coarse, fine), row in rows.items():
        if coarse:
            first[row : row + fine.size], weights[row : row + fine.size, : coarse.order] = refinement(coarse, fine)
    first_part = np.searchsorted([whole.output for whole, _ in pairs], np.arange(len(spec.outputs) + 1))
    return Prolongation(parts, first_part, first, weights, np.zeros((2, largest)), costs)


@kernel
def add_prolonged(tables: Prolongation, output: int, parameters: Floats, coefficients: Floats) -> None:
    """Add the splines of one output's coarse parameters to the fine layout's coefficients."""
    for part in tables.parts[tables.first_part[output] : tables.first_part[output + 1]]:
        source, outer, inner = parameters[part.source :], part.size, 1
        if part.rank == 0:
            _add_line(source, 1.0, coefficients[part.target :], part.size)
        for k in range(part.rank - 1, -1, -1):
            outer //= part.coarse[k]
            target = tables.scratch[k & 1] if k else coefficients[part.target :]
            for i in range(outer * part.fine[k] * inner if k else 0):
                target[i] = 0.0
            for slab in range(outer):
                for i in range(part.fine[k]):
                    row, line = part.row[k] + i, target[(slab * part.fine[k] + i) * inner :]
                    for j in range(part.width[k]):
                        start = (slab * part.coarse[k] + tables.first[row] + j) * inner
                        _add_line(source[start:], tables.weights[row, j], line, inner)
            source, inner = target, inner * part.fine[k]


@inline
def _add_line(source: Floats, weight: float, target: Floats, count: int) -> None:
    for i in range(count):
        target[i] += weight * source[i]
