"""The coefficients that are being learnt, cell by cell, and their prediction at one point."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from loftline import simd
from loftline.arrays import Floats, Ints
from loftline.basis.design import Design, scaled
from loftline.basis.layout import Layout
from loftline.basis.row import VALUE, Point, Record, cell_of, gain_weight, longest_row, multiplier
from loftline.basis.tables import MAX_ORDER, Tables
from loftline.jit import inline, kernel
from loftline.simd import LANES, Pointer, load, splat, store

# Keeps the reciprocal of an empty coefficient's mass finite.
NO_MASS = 1e-6
# In a pass, a cell counts as if it had seen this many more samples. An empty one would otherwise extrapolate its
# neighbour's errors without bound, and along a track through fine cells those would grow from cell to cell.
EMPTY_WEIGHT = 1.0


class Surface(NamedTuple):
    local: Floats  # Bernstein coefficients, which may jump between cells
    reduced: Floats  # B-spline coefficients, as the last pass left them
    affine: Floats  # (outputs, 1 + inputs): the constant, then slopes in the order of `Design.named`
    offsets: Floats  # as `affine`: the output's origin, and what detected changes have added
    gains: Floats  # (outputs, inputs)
    visits: Floats  # (cells): the weight of the samples in each, which weighs it in a pass
    mass: Floats  # as `local`: the samples' weights, spread by the Bernstein basis


class Active(NamedTuple):
    """The cells that one prediction used. Each one's `basis` sums to one, and is multiplied by its `factor`."""

    cell: Ints
    start: Ints  # in `local`
    end: Ints  # in `basis`; the first entry is 0, so cell k has end[k] to end[k + 1]
    factor: Floats
    basis: Floats
    regressors: Floats  # (1 + inputs): what `affine` multiplied
    by_gain: Floats  # (inputs): the prediction's derivative with respect to each control's gain


def new_surface(layout: Layout) -> Surface:
    outputs, inputs = len(layout.spec.outputs), len(layout.spec.inputs)
    return Surface(
        local=np.zeros(layout.local_size),
        reduced=np.zeros(layout.size),
        affine=np.zeros((outputs, 1 + inputs)),
        offsets=np.zeros((outputs, 1 + inputs)),
        gains=np.ones((outputs, inputs)),
        visits=np.zeros(layout.cells),
        mass=np.zeros(layout.local_size),
    )


def new_active(tables: Tables) -> Active:
    pieces, inputs = len(tables.pieces) + 1, len(tables.inputs)
    cell, start, end = np.zeros((3, pieces), np.int64)
    basis = np.zeros(longest_row(tables))
    return Active(cell, start, end, np.zeros(pieces), basis, np.ones(1 + inputs), np.zeros(inputs))


@kernel
def predict(
    design: Design,
    output: int,
    x: Floats,
    gains: Floats,
    point: Point,
    affine: Floats,
    local: Floats,
    active: Active,
    with_gains: bool,
) -> tuple[float, int]:
    """One output's value without its offsets, and the number of active cells. Needs `locate`."""
    tables, value, count = design.tables, affine[0], 0
    for k in range(design.outputs[output].slopes):
        index = design.named[output, k]
        active.regressors[1 + k] = scaled(tables.inputs, index, x[index], gains[index])
        value += affine[1 + k] * active.regressors[1 + k]
        entry = tables.inputs[index]
        active.by_gain[index] = affine[1 + k] * (x[index] - entry.neutral) / entry.half_range
    for number in range(tables.first_piece[output], tables.first_piece[output + 1]):
        piece = tables.pieces[uint64(number)]
        weight = gain_weight(piece, gains)
        if weight == 0.0 and not (with_gains and _matters_to_a_gain(piece, gains)):
            continue
        cell, product = cell_of(piece, point), multiplier(piece, x, VALUE)[0]
        start, basis = piece.local_offset + cell * piece.block, simd.start(active.basis) + active.end[uint64(count)]
        spline = _tensor_product(tables, piece, point, basis, simd.start(local) + start)
        if with_gains:
            for k in range(piece.controls):
                active.by_gain[piece.control[k]] += _weight_slope(piece, gains, k) * product * spline
        if weight != 0.0:
            value += weight * product * spline
            active.cell[count], active.start[count] = piece.first_cell + cell, start
            active.factor[count], active.end[count + 1] = weight * product, active.end[count] + piece.block
            count += 1
    return value, count


@inline
def _weight_slope(piece: Record, gains: Floats, which: int) -> float:
    slope: float = piece.scale if which < piece.live else -piece.scale
    for k in range(piece.controls):
        if k != which:
            slope *= gains[piece.control[k]] if k < piece.live else 1.0 - gains[piece.control[k]]
    return slope


@inline
def _matters_to_a_gain(piece: Record, gains: Floats) -> bool:
    total = 0.0
    for k in range(piece.controls):
        total += abs(_weight_slope(piece, gains, k))
    return total != 0.0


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


@inline
def visit(active: Active, count: int, weight: float, surface: Surface, pass_weights: Floats) -> float:
    """Record a sample. Returns how many had been seen near it before, in the term that had seen the fewest."""
    fewest = 1e9  # for an output with no splines
    for cell in range(count):
        own, size = uint64(active.cell[cell]), active.end[cell + 1] - active.end[cell]
        basis, seen = simd.start(active.basis) + active.end[cell], simd.start(surface.mass) + active.start[cell]
        surface.visits[own] += weight
        pass_weights[own] = surface.visits[own] + EMPTY_WEIGHT
        strangeness = splat(0.0)
        for k in range(0, size, LANES):
            share, mass = simd.magnitude(simd.load_first(basis + k, size - k)), simd.load_first(seen + k, size - k)
            strangeness += share / (mass + splat(NO_MASS))
            simd.store_first(seen + k, size - k, mass + splat(weight) * share)
        fewest = min(fewest, size / simd.total(strangeness))
    return fewest


@inline
def offset_at(design: Design, output: int, x: Floats, offsets: Floats) -> float:
    value: float = offsets[0]
    for k in range(design.outputs[output].slopes):
        index = design.named[output, k]
        value += offsets[1 + k] * scaled(design.tables.inputs, index, x[index], 1.0)
    return value
