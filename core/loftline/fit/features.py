"""One output's basis functions for many rows at once. Unlike `basis.design`, it needs all gains to be 1.

Each function is a product of *factors*: inputs, and B-splines of single axes. A list of multiplications builds them
all, and each multiplication is one vectorised loop over a tile of rows.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.fit.axes import place
from loftline.fit.cells import cell_offsets
from loftline.jit import allocating_kernel, kernel
from loftline.optimum.information import Information

BATCH_ROWS = 1 << 14
TILE_VALUES = 1 << 15  # lines times rows, which stay in the second-level cache
MIN_SUMMED_ROWS = 128  # in a tile, or adding its products to the Gram matrix would outweigh making them


class Program(NamedTuple):
    """A tile's lines are the basis functions, the target, the factors, and then partial products."""

    steps: Ints  # (steps, 3): line = line * line
    term: Ints  # (functions): 0 for the constant and slopes, and then 1, 2, ...
    parameter: Ints  # (functions): in the first cell
    lines: int


class Features:
    def __init__(self, layout: Layout, output: int) -> None:
        self._layout, self._terms, self._named = layout, layout.spec.terms[output], layout.spec.slopes[output]
        head = 1 + len(self._named)
        width = head + sum(term.block for term in self._terms)
        # The factors: 1, the named inputs as the slopes take them, the same as multipliers, then the axes.
        self._columns, self._factors = {}, 2 * head - 1
        for axis in dict.fromkeys(axis for term in self._terms for axis in term.axes):
            self._columns[axis], self._factors = self._factors, self._factors + axis.order
        one = width + 1
        steps = [np.c_[np.arange(head), one + np.arange(head), np.full(head, one)]]
        parameters, lines, function, parameter = [np.arange(head)], one + self._factors, head, head
        for term in self._terms:
            factors = [np.array([head + self._named.index(index)]) for index in term.multipliers]
            factors += [self._columns[axis] + np.arange(axis.order) for axis in term.axes]
            made = np.array([one])
            for number, factor in enumerate(factors, 1):
                count, last = len(made) * len(factor), number == len(factors)
                into = (function if last else lines) + np.arange(count)
                steps.append(np.c_[into, made.repeat(len(factor)), one + np.tile(factor, len(made))])
                made, lines = into, lines if last else lines + count
            parameters.append(parameter + cell_offsets(term))
            function, parameter = function + term.block, parameter + prod(term.shape)
        owners = np.arange(len(parameters)).repeat([len(own) for own in parameters])
        self._program = Program(np.concatenate(steps), owners, np.concatenate(parameters), lines)

    def values(self, parameters: Floats, x: Floats) -> Floats:
        values, tile = np.zeros(len(x)), TILE_VALUES // self._program.lines + 1
        room = np.empty(tile * self._program.lines)
        for start in range(0, len(x), BATCH_ROWS):
            rows = slice(start, start + BATCH_ROWS)
            _add_values(self._program, *self._locate(x[rows]), parameters, room, values[rows])
        return values

    def accumulate(self, x: Floats, target: Floats, into: Information) -> None:
        """It is fastest when neighbouring rows lie in the same cells."""
        room = np.empty(max(TILE_VALUES, MIN_SUMMED_ROWS * self._program.lines))
        for start in range(0, len(x), BATCH_ROWS):
            rows = slice(start, start + BATCH_ROWS)
            _accumulate(self._program, *self._locate(x[rows]), target[rows], room, into)

    def _locate(self, x: Floats) -> tuple[Floats, Ints]:
        """The factors, shaped (rows, factors), and how far each term's parameters are shifted, (1 + terms, rows)."""
        layout, head, factors = self._layout, 1 + len(self._named), np.empty((len(x), self._factors))
        factors[:, 0] = 1
        for k, index in enumerate(self._named):
            factors[:, 1 + k] = (x[:, index] - layout.centre[index]) / layout.half_range[index]
            factors[:, head + k] = x[:, index] / layout.reach[index]
        cells = {axis: place(axis, x, factors, column) for axis, column in self._columns.items()}
        shifts = np.zeros((1 + len(self._terms), len(x)), np.int64)
        for term, shift in zip(self._terms, shifts[1:], strict=True):
            for axis in term.axes:
                shift *= axis.size
                shift += axis.step * cells[axis]
        return factors, shifts


@kernel
def _fill(program: Program, factors: Floats, count: int, room: Floats) -> None:
    """Run the program on the first `count` rows. Line k is room[k * count :][:count]."""
    for factor in range(factors.shape[1]):
        line = room[(len(program.term) + 1 + factor) * count :]
        for row in range(count):
            line[row] = factors[row, factor]
    for step in range(len(program.steps)):
        line = room[program.steps[step, 0] * count :]
        first, second = room[program.steps[step, 1] * count :], room[program.steps[step, 2] * count :]
        for row in range(count):
            line[row] = first[row] * second[row]


@kernel
def _add_values(
    program: Program, factors: Floats, shifts: Ints, parameters: Floats, room: Floats, values: Floats
) -> None:
    tile = len(room) // program.lines
    for start in range(0, len(factors), tile):
        count, own = min(tile, len(factors) - start), values[start:]
        _fill(program, factors[start:], count, room)
        for function in range(len(program.term)):
            line, shift = room[function * count :], shifts[program.term[function]][start:]
            shifted = parameters[program.parameter[function] :]
            for row in range(count):
                own[row] += line[row] * shifted[np.uint64(shift[row])]


@kernel
def _run_length(shifts: Ints, start: int, count: int) -> int:
    """How many of `count` rows lie in the same cells as the first."""
    for term in range(1, len(shifts)):
        for row in range(1, count):
            if shifts[term, start + row] != shifts[term, start]:
                count = row
                break
    return count


@kernel
def _add_products(products: Floats, columns: Ints, into: Information) -> None:
    width = len(columns)
    for i in range(width):
        line = into.gram[columns[i]]
        for j in range(width):
            line[np.uint64(columns[j])] += products[i, j]
        into.moment[columns[i]] += products[i, width]
    into.totals[0] += products[0, 0]
    into.totals[1] += products[width, width]


@allocating_kernel
def _accumulate(
    program: Program, factors: Floats, shifts: Ints, target: Floats, room: Floats, into: Information
) -> None:
    width, start = len(program.term), 0
    columns, products = np.empty(width, np.int64), np.empty((width + 1, width + 1))
    while start < len(factors):
        count = _run_length(shifts, start, min(len(room) // program.lines, len(factors) - start))
        _fill(program, factors[start:], count, room)
        for row in range(count):
            room[width * count + row] = target[start + row]
        for function in range(width):
            columns[function] = program.parameter[function] + shifts[program.term[function], start]
        stack = room[: (width + 1) * count].reshape(width + 1, count)
        np.dot(stack, stack.T, products)
        _add_products(products, columns, into)
        start += count
