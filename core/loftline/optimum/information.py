"""All that a set of samples says about one output's parameters, in a size that does not grow."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.design import Design, Row, output_row
from loftline.basis.row import VALUE, Point, locate, to_bsplines
from loftline.jit import allocating_kernel

GROUP_ROWS = 128  # consecutive rows in the same cells are summed by one matrix product


class Samples(NamedTuple):
    """Rows, each tagged with the gains that held when it was measured."""

    x: Floats  # (rows, inputs)
    target: Floats  # (rows, outputs): the measurement, less the offsets that held
    weight: Floats  # (rows, outputs)
    gains: Floats  # (rows, outputs, inputs), or (1, outputs, inputs) for all rows alike


class Information(NamedTuple):
    """The normal equations of weighted least squares."""

    gram: Floats  # (size, size)
    moment: Floats  # (size)
    totals: Floats  # of the weights, and of the weighted squared targets

    def copy(self) -> "Information":
        return Information(self.gram.copy(), self.moment.copy(), self.totals.copy())


def no_information(size: int) -> Information:
    return Information(np.zeros((size, size)), np.zeros(size), np.zeros(2))


@allocating_kernel
def accumulate(
    design: Design, output: int, samples: Samples, rows: Ints, point: Point, row: Row, into: Information
) -> None:
    """Add these rows of the samples. It is fastest when neighbouring rows lie in the same cells."""
    columns, stack = np.empty(len(row.column), np.int64), np.empty(GROUP_ROWS * len(row.column))
    held = width = 0
    for number in rows:
        weight, target = samples.weight[number, output], samples.target[number, output]
        if weight == 0.0:
            continue
        x, gains = samples.x[number], samples.gains[min(number, len(samples.gains) - 1), output]
        locate(design.tables, x, point)
        to_bsplines(design.tables, point)
        count = output_row(design, output, x, gains, point, VALUE, row)
        moved = count != width
        for k in range(count):
            moved |= columns[k] != row.column[k]
        if held and (moved or held == GROUP_ROWS):
            _add_products(stack[: held * width].reshape(held, width), columns, into.gram)
            held = 0
        width, root, stacked = count, np.sqrt(weight), stack[held * count :]
        for k in range(count):
            columns[k], stacked[k] = row.column[k], root * row.value[k]
            into.moment[row.column[k]] += weight * target * row.value[k]
        held += 1
        into.totals[0] += weight
        into.totals[1] += weight * target * target
    if held:
        _add_products(stack[: held * width].reshape(held, width), columns, into.gram)


@allocating_kernel
def _add_products(stack: Floats, columns: Ints, gram: Floats) -> None:
    products = stack.T @ stack
    for i in range(len(products)):
        line, added = gram[columns[i]], products[i]
        for j in range(len(added)):
            line[np.uint64(columns[j])] += added[j]
