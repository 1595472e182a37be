"""The coarse level's state, and its mean and variance at a point."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from loftline import simd
from loftline.arrays import Floats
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
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.coarse.kalman import Kalman, new_kalman
from loftline.learn.coarse.quadratic import quadratic_form
from loftline.learn.visits import Visits, add_visit, new_visits
from loftline.optimum.setting import nominal_parameters


class Probe(NamedTuple):
    """One thread's room for the basis at a point."""

    design: Design
    point: Point
    row: Row


class Coarse(NamedTuple):
    probe: Probe
    kalman: Kalman
    visits: Visits


def new_probe(design: Design, spare: int = 0) -> Probe:
    """Its row has room for `spare` more entries."""
    length = len(new_row(design.tables).column) + spare
    return Probe(design, new_point(design.tables), Row(np.zeros(length, np.int64), np.zeros(length)))


def new_coarse(basis: CoarseBasis) -> Coarse:
    layout = basis.layout
    mean = np.concatenate([nominal_parameters(layout, output, size) for output, size in enumerate(basis.sizes)])
    probe = new_probe(build_design(layout, build_tables(layout)), max(basis.sizes) + 3)  # for `kalman.measure`
    return Coarse(probe, new_kalman(basis.sizes, mean), new_visits(layout))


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
def variance(probe: Probe, covariance: Floats, output: int, x: Floats, gains: Floats, wrt: int) -> float:
    """Of the value or of one derivative, in the unit of this output's covariance."""
    count = output_row(probe.design, output, x, gains, probe.point, wrt, probe.row)
    return abs(quadratic_form(simd.start(covariance), probe.design.outputs[output].size, probe.row, count))


@inline
def visit(coarse: Coarse, output: int, weight: float) -> None:
    tables, point = coarse.probe.design.tables, coarse.probe.point
    for piece in tables.pieces[tables.first_piece[output] : tables.first_piece[output + 1]]:
        if piece.live == piece.controls:
            add_visit(coarse.visits, tables, point, piece, piece.first_cell + cell_of(piece, point), weight, 1.0)


@inline
def retarget(coarse: Coarse, output: int, length: int, weight: float, old: float, new: float) -> None:
    """A sample in the normal equations, whose row `mean` has just left, has another target now."""
    kalman = coarse.kalman
    add_row(coarse.probe.row, length, weight * (new - old), kalman.correction[kalman.places[output].vector :])
    kalman.tracks[output].squares += weight * (new - old) * (new + old)
