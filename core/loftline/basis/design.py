"""One output as a linear model: its parameters are its constant, its slopes, then its B-spline coefficients."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.layout import Layout
from loftline.basis.row import VALUE, Point, Row, design_row, longest_row
from loftline.basis.tables import Tables
from loftline.jit import inline, kernel

OUTPUT = np.dtype([(name, "i8") for name in ("slopes", "controls", "first", "size", "first_cell", "cells")])


class Design(NamedTuple):
    tables: Tables
    outputs: Records  # `first` is where its B-spline coefficients start in the layout; `size` counts all parameters
    named: Ints  # (outputs, inputs): the inputs of its slopes, in order
    controls: Ints  # (outputs, inputs): those of them that are controls


def build_design(layout: Layout, tables: Tables) -> Design:
    spec = layout.spec
    named, controls = np.zeros((2, len(spec.outputs), len(spec.inputs)), np.int64)
    outputs, first_cell = [], 0
    for output, (slopes, span, terms) in enumerate(zip(spec.slopes, layout.spans, spec.terms, strict=True)):
        own = [index for index in slopes if index in spec.controls]
        named[output, : len(slopes)], controls[output, : len(own)] = slopes, own
        cells = sum(term.cells for term in terms)
        outputs.append((len(slopes), len(own), span.start, 1 + len(slopes) + span.stop - span.start, first_cell, cells))
        first_cell += cells
    return Design(tables, np.array(outputs, OUTPUT), named, controls)


def new_row(tables: Tables) -> Row:
    length = 1 + len(tables.inputs) + longest_row(tables)
    return Row(np.zeros(length, np.int64), np.zeros(length))


@inline
def scaled(inputs: Records, index: int, u: float, gain: float) -> float:
    """What a slope multiplies: the input, drawn towards neutral by its gain, and mapped from its range to ±1."""
    entry = inputs[index]
    z: float = (u + (1.0 - gain) * (entry.neutral - u) - entry.centre) / entry.half_range
    return z


@inline
def affine_entries(design: Design, output: int, x: Floats, gains: Floats, wrt: int, row: Row) -> int:
    """Start a row with what multiplies the constant and slopes."""
    inputs, head = design.tables.inputs, 0
    if wrt == VALUE:
        row.column[0], row.value[0], head = 0, 1.0, 1
    for k in range(design.outputs[output].slopes):
        index = design.named[output, k]
        if wrt == VALUE:
            row.column[head], row.value[head] = 1 + k, scaled(inputs, index, x[index], gains[index])
            head += 1
        elif wrt == index:
            row.column[head], row.value[head] = 1 + k, gains[index] / inputs[index].half_range
            head += 1
    return head


@kernel
def output_row(design: Design, output: int, x: Floats, gains: Floats, point: Point, wrt: int, row: Row) -> int:
    """As `design_row`, over all of one output's parameters."""
    space, head = design.outputs[output], affine_entries(design, output, x, gains, wrt, row)
    return design_row(design.tables, output, x, gains, point, wrt, row, head, 1 + space.slopes - space.first)


@inline
def row_dot(row: Row, start: int, end: int, dense: Floats) -> float:
    total = 0.0
    for k in range(start, end):
        total += row.value[np.uint64(k)] * dense[np.uint64(row.column[np.uint64(k)])]
    return total


@inline
def add_row(row: Row, count: int, factor: float, dense: Floats) -> None:
    for k in range(count):
        dense[np.uint64(row.column[k])] += factor * row.value[k]
