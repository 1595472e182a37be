"""What the evaluation kernel needs to know about a layout, as arrays whose types are the same for every spec."""

from math import comb
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.layout import Layout
from loftline.basis.tables import Tables
from loftline.publish.block import SEARCH_WIDTH, TILE_RANK, shared_scratch
from loftline.simd import LANES

# A block's scratch fills no more than this, in numbers, to leave a 32 KiB first-level cache room for coefficients.
BLOCK_SCRATCH = 3072
# A point this far past a range, relative to the range's larger bound, is there only by rounding.
EDGE_ROUNDING = 4 * np.finfo(float).eps

SIZES = np.dtype(
    [(name, "i8") for name in ("inputs", "outputs", "coefficients", "block", "factors", "scratch", "work")]
)
RANGE = np.dtype([(name, "f8") for name in ("low", "high", "centre")])
SLOT = np.dtype(
    [
        *[(name, "i8") for name in ("input", "cells", "order", "step", "first_spline")],
        ("width", "i8"),  # the order, rounded up to whole vectors
        ("knots", "i8"),  # where its inner knots start in `Plan.numbers`, followed by SEARCH_WIDTH infinities
        ("polynomials", "i8"),  # likewise. Each cell has its middle in LANES copies, then (width powers, width splines)
        ("scratch", "i8"),  # where its room starts, in numbers a point: see `block.room`
        *[(name, "f8") for name in ("low", "high")],
    ]
)


class Plan(NamedTuple):
    sizes: Records
    ranges: Records
    slots: Records
    pieces: Records
    first_piece: Ints
    numbers: Floats


def build_plan(layout: Layout, tables: Tables) -> Plan:
    slots, numbers = np.zeros(len(tables.slots), SLOT), [np.empty(0)]
    length = scratch = 0
    for number, slot in enumerate(tables.slots):
        column, cells, order, step = (int(slot[name]) for name in ("input", "cells", "order", "step"))
        knots = tables.knots[slot["first_knot"] :][: cells + 1]
        blocks = tables.extraction[slot["first_knot"] :][:cells, :order, :order]
        centres, inner, first, width = (knots[:-1] + knots[1:]) / 2, knots[1:-1], 0, -(-order // LANES) * LANES
        if slot["pinned"]:
            centres[:] = layout.neutral[column]
        polynomials = np.zeros((cells, width, width))
        polynomials[:, :order, :order] = taylor_coefficients(knots, blocks, centres)
        if slot["pinned"]:  # one cell of constants, so that the kernel need not know
            cell = int(np.searchsorted(inner, layout.neutral[column], "right"))
            polynomials[:, 1:] = 0
            centres, polynomials, inner, first, cells = centres[:1], polynomials[[cell]], inner[:0], cell * step, 1
        padded = np.r_[inner, np.full(SEARCH_WIDTH + -len(inner) % LANES, np.inf)]
        table = np.c_[np.tile(centres[:, None], LANES), polynomials.reshape(cells, -1)].ravel()
        slots[number] = column, cells, order, step, first, width, length, length + len(padded), scratch, *knots[[0, -1]]
        numbers += [padded, table]
        length, scratch = length + len(padded) + len(table), scratch + 2 * width + 1
    pieces, inputs, outputs = tables.pieces, len(layout.low), len(layout.spans)
    factors = int(np.max(pieces["multipliers"] + np.maximum(pieces["rank"] - TILE_RANK, 0), initial=0))
    scratch += shared_scratch(inputs, factors)
    block = max(BLOCK_SCRATCH // scratch // LANES, 1) * LANES
    work = pieces["block"].sum() + outputs * inputs
    slack = EDGE_ROUNDING * layout.reach
    return Plan(
        np.array([(inputs, outputs, layout.size, block, factors, scratch, work)], SIZES),
        np.array(list(zip(layout.low - slack, layout.high + slack, layout.centre, strict=True)), RANGE),
        slots,
        pieces,
        tables.first_piece,
        np.concatenate(numbers),
    )


def taylor_coefficients(knots: Floats, extraction: Floats, centres: Floats) -> Floats:
    """(cells, powers, splines): each cell's B-splines in powers of x - centre.

    About a cell's middle, this form loses no accuracy to the Bernstein form, and Horner's rule is cheaper.
    """
    degree, widths = extraction.shape[1] - 1, np.diff(knots)
    t = np.clip((centres - knots[:-1]) / widths, 0, 1)[:, None, None]
    powers = []
    for power in range(degree + 1):
        points = np.diff(extraction, power, axis=1)
        while points.shape[1] > 1:  # de Casteljau
            points = (1 - t) * points[:, :-1] + t * points[:, 1:]
        powers.append(comb(degree, power) * points[:, 0] / widths[:, None] ** power)
    return np.stack(powers, axis=1)
