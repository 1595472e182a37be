"""The detail's coefficients, cell by cell, what each cell has seen, and their mean and variance at a point."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from loftline import simd
from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.basis.row import (
    VALUE,
    Point,
    Record,
    cell_of,
    depends_on,
    gain_weight,
    longest_row,
    matters_to_a_gain,
    multiplier,
    piece_mix,
    weight_slope,
)
from loftline.basis.tables import MAX_ORDER, Tables
from loftline.jit import inline, kernel
from loftline.learn import tuning
from loftline.learn.visits import Visits, new_visits, share_seen
from loftline.simd import LANES, Pointer, load, splat, store


class Cells(NamedTuple):
    local: Floats  # Bernstein coefficients, which may jump between cells
    reduced: Floats  # B-spline coefficients, as the last pass left them
    visits: Visits


class Active(NamedTuple):
    """The cells that one prediction used. Each one's `basis` sums to one, and is multiplied by its `factor`."""

    cell: Ints
    piece: Ints
    start: Ints  # in `local`
    end: Ints  # in `basis`; the first entry is 0, so cell k has end[k] to end[k + 1]
    factor: Floats
    effect: Floats  # on the value
    basis: Floats


def new_cells(layout: Layout) -> Cells:
    return Cells(np.zeros(layout.local_size), np.zeros(layout.size), new_visits(layout))


def new_active(tables: Tables) -> Active:
    pieces = len(tables.pieces) + 1
    return Active._make([*np.zeros((4, pieces), np.int64), *np.zeros((2, pieces)), np.zeros(longest_row(tables))])


@kernel
def mean(
    tables: Tables, point: Point, local: Floats, output: int, x: Floats, gains: Floats, by_gain: Floats, active: Active
) -> tuple[float, int]:
    """The value, and the number of active cells.

    Unless `by_gain` is empty, the value's derivative with respect to each control's gain is added to it.
    """
    value, count = 0.0, 0
    for number in range(tables.first_piece[output], tables.first_piece[output + 1]):
        piece = tables.pieces[uint64(number)]
        weight = gain_weight(piece, gains)
        if weight == 0.0 and not (len(by_gain) and matters_to_a_gain(piece, gains)):
            continue
        cell, product = cell_of(piece, point), multiplier(piece, x, VALUE)[0]
        start, basis = piece.local_offset + cell * piece.block, simd.start(active.basis) + active.end[uint64(count)]
        effect = product * _tensor_product(tables, piece, point, basis, simd.start(local) + start)
        for k in range(piece.controls if len(by_gain) else 0):
            by_gain[piece.control[k]] += weight_slope(piece, gains, k) * effect
        if weight != 0.0:
            value += weight * effect
            active.cell[count], active.piece[count], active.start[count] = piece.first_cell + cell, number, start
            active.factor[count], active.effect[count] = weight * product, weight * effect
            active.end[count + 1] = active.end[count] + piece.block
            count += 1
    return value, count


@inline
def _tensor_product(tables: Tables, piece: Record, point: Point, basis: Pointer, coefficients: Pointer) -> float:
    """Write the cell's basis, and return its product with the coefficients."""
    basis[0], count, bernstein = 1.0, 1, simd.start(point.bernstein)
    for axis in range(piece.rank - 1, -1, -1):
        slot = piece.slot[uint64(axis)]
        order, shares = tables.slots[uint64(slot)].order, bernstein + 2 * MAX_ORDER * slot
        if order == LANES and count == 1:
            store(basis, load(shares))
        elif count % LANES == 0:
            for j in range(0, count, LANES):
                below = load(basis + j)
                for k in range(order):
                    store(basis + k * count + j, below * splat(shares[k]))
        else:
            for k in range(order - 1, -1, -1):
                for j in range(count):
                    basis[k * count + j] = basis[j] * shares[k]
        count *= order
    total, whole = splat(0.0), count & -LANES
    for k in range(0, whole, LANES):
        total += load(basis + k) * load(coefficients + k)
    if whole < count:
        total += simd.load_first(basis + whole, count - whole) * simd.load_first(coefficients + whole, count - whole)
    product: float = simd.total(total)
    return product


@kernel
def variance(
    tables: Tables,
    point: Point,
    visits: Visits,
    priors: Floats,
    noise: float,
    output: int,
    x: Floats,
    gains: Floats,
    wrt: int,
) -> float:
    """Of the value or of one derivative. `priors` has the prior variance of each piece's coefficients.

    Each coefficient is taken to err alone, with the information that the cell's marginals give it. All sums over a
    cell's coefficients are then products of sums along its axes.
    """
    total = 0.0
    for number in range(tables.first_piece[output], tables.first_piece[output + 1]):
        piece = tables.pieces[uint64(number)]
        weight = gain_weight(piece, gains) if depends_on(piece, wrt) else 0.0
        if weight == 0.0:
            continue
        (along, derivative, product), factor = piece_mix(tables, piece, x, wrt)
        cell = piece.first_cell + cell_of(piece, point)
        unseen, seen = priors[number], tuning.DETAIL_VARIANCE_MARGIN * noise / (visits.information[cell] + 1e-300)
        for axis in range(piece.rank):
            basis, squares, strangeness = point.bernstein[piece.slot[axis]], 0.0, 0.0
            for k in range(tables.slots[piece.slot[axis]].order):
                share = derivative * basis[0, k] + product * basis[1, k] if axis == along else basis[0, k]
                squares += share * share
                strangeness += share * share / share_seen(visits, cell, axis, k)
            unseen, seen = unseen * squares, seen * strangeness
        total += (weight * factor) ** 2 * unseen / (1.0 + unseen / (seen + 1e-300))
    return total
