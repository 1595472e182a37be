"""A layout as plain arrays, since CuPy holds no records. The basis polynomials are those that the CPU evaluates."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.basis.tables import MAX_ORDER, Tables
from loftline.publish.plan import EDGE_ROUNDING, taylor_coefficients

# Columns of `ranges`. LOW and HIGH allow for rounding.
LOW, HIGH, CENTRE, NEUTRAL = range(4)
# Columns of `pieces`: where its rows start in `axes` and `multipliers`, and how many it has. CUBIC: up to 3 cubic axes.
OFFSET, FIRST_AXIS, RANK, FIRST_MULTIPLIER, MULTIPLIERS, CUBIC = range(6)
# Columns of `axes`.
INPUT, PINNED, CELLS, ORDER, STEP, FIRST_KNOT, STRIDE = range(7)
_SLOT_FIELDS = ["input", "pinned", "cells", "order", "step", "first_knot"]


class EvaluationTables(NamedTuple):
    """Each array has a spare last row, so that none is empty."""

    ranges: Floats
    first_piece: Ints
    pieces: Ints
    axes: Ints
    multipliers: Ints
    knots: Floats
    polynomials: Floats  # (knots, powers, B-splines), about the middle of the cell above each knot


def evaluation_tables(layout: Layout, tables: Tables) -> EvaluationTables:
    polynomials = np.zeros((len(tables.knots) + 1, MAX_ORDER, MAX_ORDER))
    for first, cells, order in set(tables.slots[["first_knot", "cells", "order"]].tolist()):
        knots, own = tables.knots[first : first + cells + 1], np.s_[first : first + cells, :order, :order]
        polynomials[own] = taylor_coefficients(knots, tables.extraction[own], (knots[:-1] + knots[1:]) / 2)
    pieces: list[tuple[int, ...]] = []
    axes: list[tuple[int, ...]] = []
    multipliers: list[int] = []
    for piece in tables.pieces:
        slots = tables.slots[piece["slot"][: piece["rank"]]]
        cubic = 1 <= len(slots) <= 3 and bool((slots["order"] == 4).all())
        pieces.append((piece["offset"], len(axes), len(slots), len(multipliers), piece["multipliers"], cubic))
        axes += [(*slot, stride) for slot, stride in zip(slots[_SLOT_FIELDS].tolist(), piece["stride"], strict=False)]
        multipliers += piece["multiplier"][: piece["multipliers"]].tolist()
    slack = EDGE_ROUNDING * layout.reach
    return EvaluationTables(
        np.column_stack([layout.low - slack, layout.high + slack, layout.centre, layout.neutral]),
        tables.first_piece,
        np.array([*pieces, (0,) * (CUBIC + 1)], np.int64),
        np.array([*axes, (0,) * (STRIDE + 1)], np.int64),
        np.array([*multipliers, 0], np.int64),
        np.append(tables.knots, 0.0),
        polynomials,
    )


def piece_weights(layout: Layout, gains: Floats) -> Floats:
    return np.array([*(piece.weight(gains) for piece in layout.pieces), 0.0])
