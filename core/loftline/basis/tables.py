"""A layout as arrays that kernels can read. Their types are the same for every spec, so nothing compiles twice."""

from math import prod
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.extraction import extraction
from loftline.basis.layout import Layout, Piece
from loftline.spec import Axis
from loftline.spec.limits import MAX_DEGREE, MAX_MULTIPLIERS, MAX_SPLINE_INPUTS, MAX_TERM_CONTROLS

MAX_ORDER = MAX_DEGREE + 1

INPUT = np.dtype([(name, "f8") for name in ("low", "high", "centre", "half_range", "neutral")])

# One distinct axis, live or pinned. Its basis is computed once a point and shared by all pieces.
SLOT = np.dtype([(name, "i8") for name in ("input", "pinned", "cells", "order", "step", "first_knot")])

PIECE = np.dtype(
    [
        *[(name, "i8") for name in ("offset", "local_offset", "first_cell", "block", "rank")],
        *[(name, "i8", MAX_SPLINE_INPUTS) for name in ("slot", "stride", "cell_stride")],
        ("multipliers", "i8"),
        ("multiplier", "i8", MAX_MULTIPLIERS),
        ("controls", "i8"),
        ("live", "i8"),  # the first `live` controls are live, and the rest pinned
        ("control", "i8", MAX_TERM_CONTROLS),
        ("scale", "f8"),
        ("varies", "u8"),  # a bit for each input that it depends on
    ]
)


class Tables(NamedTuple):
    inputs: Records
    slots: Records
    pieces: Records
    first_piece: Ints  # (outputs + 1)
    knots: Floats
    extraction: Floats  # (knots, MAX_ORDER, MAX_ORDER), for the cell above each knot


def build_tables(layout: Layout) -> Tables:
    keys = [(axis, axis.input in piece.pinned) for piece in layout.pieces for axis in piece.placed.term.axes]
    slot_of = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    first_knot: dict[Axis, int] = {}
    knots: list[float] = []
    for axis in dict.fromkeys(axis for axis, _ in slot_of):
        first_knot[axis] = len(knots)
        knots += axis.knots
    blocks = np.zeros((len(knots), MAX_ORDER, MAX_ORDER))
    for axis, first in first_knot.items():
        blocks[first : first + axis.cells, : axis.order, : axis.order] = extraction(axis)
    slots = [(a.input, pinned, a.cells, a.order, a.step, first_knot[a]) for a, pinned in slot_of]
    outputs = [piece.placed.output for piece in layout.pieces]
    return Tables(
        input_table(layout),
        np.array(slots, SLOT),
        np.array([_piece_record(piece, slot_of) for piece in layout.pieces], PIECE),
        np.searchsorted(outputs, np.arange(len(layout.spec.outputs) + 1)),
        np.array(knots),
        blocks,
    )


def input_table(layout: Layout) -> Records:
    columns = layout.low, layout.high, layout.centre, layout.half_range, layout.neutral
    return np.array(list(zip(*columns, strict=True)), INPUT)


def _piece_record(piece: Piece, slot_of: dict[tuple[Axis, bool], int]) -> tuple[object, ...]:
    placed, term = piece.placed, piece.placed.term
    later = [term.axes[k + 1 :] for k in range(len(term.axes))]
    controls = [*piece.live, *piece.pinned]
    return (
        *(placed.offset, placed.local_offset, placed.first_cell, term.block, len(term.axes)),
        _padded([slot_of[axis, axis.input in piece.pinned] for axis in term.axes], MAX_SPLINE_INPUTS),
        _padded([prod(axis.size for axis in axes) for axes in later], MAX_SPLINE_INPUTS),
        _padded([prod(axis.cells for axis in axes) for axes in later], MAX_SPLINE_INPUTS),
        *(len(piece.multipliers), _padded(list(piece.multipliers), MAX_MULTIPLIERS)),
        *(len(controls), len(piece.live), _padded(controls, MAX_TERM_CONTROLS)),
        piece.scale,
        sum(1 << index for index in {*piece.multipliers, *(a.input for a in term.axes if a.input not in piece.pinned)}),
    )


def _padded(values: list[int], length: int) -> list[int]:
    return values + [0] * (length - len(values))
