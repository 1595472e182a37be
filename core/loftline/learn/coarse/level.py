"""The coarse level's state, and its mean and variance at a point."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from loftline import simd
from loftline.arrays import Floats, Records
from loftline.basis.design import Design, add_row, affine_entries, build_design, new_row, output_row, row_dot
from loftline.basis.row import (
    VALUE,
    Point,
    Row,
    cell_of,
    gain_weight,
    locate,
    matters_to_a_gain,
    new_point,
    piece_entries,
    piece_mix,
    to_bsplines,
    weight_slope,
)
from loftline.basis.tables import build_tables
from loftline.jit import inline, kernel
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.coarse.kalman import Kalman, new_kalman
from loftline.learn.coarse.quadratic import quadratic_form
from loftline.learn.vectors import dot
from loftline.learn.visits import Visits, add_visit, new_visits
from loftline.saved import Derived


class Probe(NamedTuple):
    """One thread's room for the basis at a point."""

    design: Design
    point: Point
    row: Row


class Coarse(NamedTuple):
    probe: Derived[Probe]
    kalman: Kalman
    visits: Visits
    # (inputs, columns): weighted sums of the design row's derivatives where the flight has been. The weights' sum
    # stands in the constant's column.
    slope_rows: Floats
    pull: Floats  # (columns): what `noise.inputs` has added to the right side of the equations
    metric: Floats  # (outputs, 1 + inputs, 1 + inputs): for `step`, the inverse of the sums of its row's products
    aside: Floats  # (outputs, 1 + inputs): see `step`
    healthy: Derived[Floats]  # (inputs): gains of 1


def new_probe(design: Design) -> Probe:
    return Probe(design, new_point(design.tables), new_row(design.tables))


def new_coarse(basis: CoarseBasis, places: Records) -> Coarse:
    layout = basis.layout
    probe, inputs = new_probe(build_design(layout, build_tables(layout))), len(layout.spec.inputs)
    columns, heads = places["width"].sum(), (len(places) * bool(basis.fine.terms), 1 + inputs, 1 + inputs)
    arrays = np.zeros((inputs, columns)), np.zeros(columns), np.zeros(heads), np.zeros(heads[:2]), np.ones(inputs)
    return Coarse(probe, new_kalman(places), new_visits(layout), *arrays)


@inline
def move_to(probe: Probe, x: Floats) -> None:
    locate(probe.design.tables, x, probe.point)
    to_bsplines(probe.design.tables, probe.point)


@kernel
def mean(probe: Probe, parameters: Floats, output: int, x: Floats, gains: Floats, by_gain: Floats) -> tuple[float, int]:
    """The value, and the length of its design row, which the probe keeps.

    Unless `by_gain` is empty, the value's derivative with respect to each control's gain is added to it.
    """
    design, point, row = probe
    tables, space, end = design.tables, design.outputs[output], affine_entries(design, output, x, gains, VALUE, row)
    value = row_dot(row, 0, end, parameters)
    for k in range(space.slopes if len(by_gain) else 0):
        index = design.named[output, k]
        entry = tables.inputs[index]
        by_gain[index] += parameters[1 + k] * (x[index] - entry.neutral) / entry.half_range
    for number in range(tables.first_piece[output], tables.first_piece[output + 1]):
        piece = tables.pieces[uint64(number)]
        weight = gain_weight(piece, gains)
        if weight == 0.0 and not (len(by_gain) and matters_to_a_gain(piece, gains)):
            continue
        (mix, product), scale = piece_mix(tables, piece, x, VALUE), weight if weight != 0.0 else 1.0
        column = piece.offset + 1 + space.slopes - space.first
        further = piece_entries(tables, piece, point, mix, scale * product, column, row, end)
        effect = row_dot(row, end, further, parameters)
        for k in range(piece.controls if len(by_gain) else 0):
            by_gain[piece.control[k]] += weight_slope(piece, gains, k) * effect / scale
        if weight != 0.0:
            value, end = value + effect, further
    return value, end


@inline
def variance(
    probe: Probe, covariance: Floats, size: int, output: int, x: Floats, gains: Floats, wrt: int
) -> tuple[float, int]:
    """Of the value or of one derivative, and the length of its row. The covariance is of `size` parameters."""
    count = output_row(probe.design, output, x, gains, probe.point, wrt, probe.row)
    return abs(quadratic_form(simd.start(covariance), size, probe.row, count)), count


@inline
def visit(coarse: Coarse, output: int, weight: float) -> None:
    tables, point = coarse.probe.design.tables, coarse.probe.point
    for piece in tables.pieces[tables.first_piece[output] : tables.first_piece[output + 1]]:
        if piece.live == piece.controls:
            add_visit(coarse.visits, tables, point, piece, piece.first_cell + cell_of(piece, point), weight, 1.0)


@kernel
def add_slopes(
    coarse: Coarse, output: int, x: Floats, gains: Floats, weight: float, noise: Floats, variance: float, blocks: float
) -> None:
    """After `move_to`: look at the slopes for so many blocks of this weight. For `noise`, see `noise.inputs`.

    An input's noise is in their `variance` too, so a stretch that is quieter than the rest cannot have had as much.
    """
    (design, point, row), place = coarse.probe, coarse.kalman.places[output]
    mean, pull = coarse.kalman.mean[place.vector :], coarse.pull[place.vector :]
    for k in range(design.outputs[output].slopes):
        index = design.named[output, k]
        sums, half_range = coarse.slope_rows[index, place.vector :], design.tables.inputs[index].half_range
        count = output_row(design, output, x, coarse.healthy, point, index, row)
        add_row(row, count, weight * half_range, sums)
        sums[0] += weight
        if noise[index] > 0.0:
            count = output_row(design, output, x, gains, point, index, row)
            unexplained = place.size > place.unexplained  # which holds all of the noise too
            slope = half_range * row_dot(row, 0, count, mean) + mean[place.offsets + 1 + k]
            slope += mean[place.unexplained + k] if unexplained else 0.0
            possible = tuning.IMPOSSIBLE_SHARE * variance / (slope * slope + 1e-300)
            amount = blocks * weight * min(noise[index], possible) * slope
            add_row(row, count, amount * half_range, pull)
            pull[place.offsets + 1 + k] += amount
            if unexplained:
                pull[place.unexplained + k] += amount


@inline
def set_aside(coarse: Coarse, output: int) -> float:
    """After `mean`: the part of a plain residual that is not the detail's to learn. See `step`."""
    return float(dot(coarse.aside[output], coarse.probe.row.value, 1 + coarse.probe.design.outputs[output].slopes))


@inline
def step(coarse: Coarse, output: int, count: float, error: float) -> None:
    """After `mean`: a gradient step on a constant and slopes, in combinations that are uncorrelated in flight.

    If the output is `stepped` they are its own, since fitting the levels in turn would take hundreds of rounds to part
    a slope from the splines that imitate it. Otherwise they are set `aside`, and never served: a plain residual holds
    the bias that whitening and instruments keep out of the exact slopes, and the detail would put it back.
    """
    kalman, row, metric, leverage = coarse.kalman, coarse.probe.row.value, coarse.metric[output], 0.0
    size, first = 1 + coarse.probe.design.outputs[output].slopes, kalman.places[output].vector
    stepped, direction = kalman.tracks[output].stepped, kalman.gain[first:]
    for i in range(size):
        direction[i] = dot(metric[i], row, size)
        leverage += direction[i] * row[i]
    rate = tuning.SLOPE_STEP * count / np.sqrt(1.0 + count / tuning.SLOPE_STEP_SAMPLES)
    length = error / (1.0 / rate + abs(leverage) / tuning.LONGEST_SLOPE_STEP)
    head = kalman.mean[first:] if stepped else coarse.aside[output]
    for i in range(size):
        head[i] += length * direction[i]
    kalman.tracks[output].revision += stepped
