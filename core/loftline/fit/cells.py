"""One term's design matrix, never formed: rows are sorted by cell, and each cell costs one small matrix product.

A row's basis functions are the outer product of a `left` vector, over the first axes, and a `right` one, over the rest.
With a cell's coefficients as a matrix C, the row's value is left' C right.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from loftline import simd
from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.fit.axes import place
from loftline.jit import allocating_kernel, inline, kernel
from loftline.simd import LANES, Pointer
from loftline.spec import Term

TILE_ROWS = 64  # multiplied together: their vectors stay in the first-level cache


class SortedTerm(NamedTuple):
    order: Ints  # the rows, cell by cell
    tiles: Ints  # (tiles + 1): where each run of rows from one cell starts in `order`
    corner: Ints  # (tiles): the cell's first coefficient
    offsets: Ints  # (left, right): of the cell's coefficients from its first
    widths: Ints  # of `basis`, by factor: the axes' orders, after a 1 for the multipliers if there are any
    split: int  # the factors before it make the left vector
    basis: Floats  # (rows, sum(widths)), in sorted order


def sort_term(layout: Layout, term: Term, x: Floats) -> SortedTerm:
    widths = [axis.order for axis in term.axes]
    widths = [1, *widths] if term.multipliers or len(widths) < 2 else widths
    basis, column = np.empty((len(x), sum(widths))), len(widths) - len(term.axes)
    basis[:, 0], corner = multipliers(layout, term, x), np.zeros(len(x), np.int64)
    for axis in term.axes:
        corner = corner * axis.size + axis.step * place(axis, x, basis, column)
        column += axis.order
    order = np.argsort(corner.astype(np.uint16) if corner.max() < 1 << 16 else corner, kind="stable")
    corner = corner[order]
    firsts = np.flatnonzero(np.diff(corner, prepend=-1))
    rank = np.arange(len(x)) - np.repeat(firsts, np.diff(firsts, append=len(x)))
    tiles = np.flatnonzero(rank % TILE_ROWS == 0)
    split = len(widths) - max((len(term.axes) + 1) // 2, 1) if term.axes else 1
    offsets = cell_offsets(term).reshape(prod(widths[:split]), -1)
    return SortedTerm(
        order, np.r_[tiles, len(x)], corner[tiles], offsets, np.array(widths), split, basis.take(order, 0)
    )


def cell_offsets(term: Term) -> Ints:
    """Of one cell's coefficients from its first."""
    offsets: Ints = np.zeros(1, np.int64)
    for axis in term.axes:
        offsets = np.add.outer(offsets * axis.size, np.arange(axis.order)).ravel()
    return offsets


def multipliers(layout: Layout, term: Term, x: Floats) -> Floats:
    product = np.ones(len(x))
    for index in term.multipliers:
        product *= x[:, index] / layout.reach[index]
    return product


def rows_in_cell(term: SortedTerm) -> Ints:
    """For each row, how many share its cell."""
    counts = np.diff(term.tiles[np.flatnonzero(np.diff(term.corner, prepend=-1, append=-1))])
    shared = np.empty_like(term.order)
    shared[term.order] = np.repeat(counts, counts)
    return shared


@inline
def _cubic_outer(factors: Pointer, count: int, out: Pointer) -> None:
    """The usual case: one, two or three factors, each of which fills a vector."""
    last = simd.load(factors + LANES * (count - 1))
    if count == 1:
        simd.store(out, last)
    elif count == 2:
        for i in range(LANES):
            simd.store(out + LANES * i, simd.splat(factors[i]) * last)
    else:
        for j in range(LANES):
            pair = simd.splat(factors[LANES + j]) * last
            for i in range(LANES):
                simd.store(out + LANES * (LANES * i + j), simd.splat(factors[i]) * pair)


@inline
def _outer(basis: Floats, widths: Ints, column: int, out: Floats) -> int:
    """Row by row, the outer product of these factors, which start at `column`. Returns the column after them."""
    cubic = 1 <= len(widths) <= 3
    for width in widths:
        cubic &= width == LANES
    if cubic:
        for row in range(len(out)):
            _cubic_outer(
                simd.start(basis) + (row * basis.shape[1] + column), len(widths), simd.start(out) + row * out.shape[1]
            )
        return column + LANES * len(widths)
    # Unsigned indices spare the checks for negative ones.
    end = column + widths.sum()
    for row in range(len(out)):
        line, count, at = out[row], np.uint64(1), np.uint64(end)
        line[0] = 1.0
        for factor in range(len(widths) - 1, -1, -1):
            at -= np.uint64(widths[factor])
            for k in range(widths[factor] - 1, -1, -1):  # downwards, as k = 0 overwrites what the others read
                share, to = basis[row, at + np.uint64(k)], np.uint64(k) * count
                for j in range(count):
                    line[to + j] = line[j] * share
            count *= np.uint64(widths[factor])
    return int(end)


@kernel
def _vectors(term: SortedTerm, start: int, left: Floats, right: Floats) -> None:
    basis = term.basis[start:]
    _outer(basis, term.widths[term.split :], _outer(basis, term.widths[: term.split], 0, left), right)


@kernel
def _gather(term: SortedTerm, coefficients: Floats, block: Floats) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            block[i, j] = coefficients[np.uint64(term.offsets[i, j])]


@kernel
def _add_dots(left: Floats, product: Floats, rows: Ints, values: Floats) -> None:
    for row in range(len(left)):
        total = 0.0
        for i in range(left.shape[1]):
            total += left[row, i] * product[row, i]
        values[np.uint64(rows[row])] += total


@kernel
def _weigh(left: Floats, rows: Ints, values: Floats) -> None:
    for row in range(len(left)):
        value = values[np.uint64(rows[row])]
        for i in range(left.shape[1]):
            left[row, i] *= value


@kernel
def _scatter(term: SortedTerm, block: Floats, sums: Floats) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            sums[np.uint64(term.offsets[i, j])] += block[i, j]


@allocating_kernel
def add_values(term: SortedTerm, coefficients: Floats, values: Floats) -> None:
    """values += design @ coefficients."""
    height, width = term.offsets.shape
    left, right, block = np.empty((TILE_ROWS, height)), np.empty((TILE_ROWS, width)), np.empty((height, width))
    product = np.empty_like(left)
    for tile in range(len(term.corner)):
        start, count = term.tiles[tile], term.tiles[tile + 1] - term.tiles[tile]
        if tile == 0 or term.corner[tile] != term.corner[tile - 1]:
            _gather(term, coefficients[term.corner[tile] :], block)
        _vectors(term, start, left[:count], right[:count])
        np.dot(right[:count], block.T, product[:count])
        _add_dots(left[:count], product, term.order[start:], values)


@allocating_kernel
def sums_by_coefficient(term: SortedTerm, values: Floats, size: int) -> Floats:
    """design' @ values."""
    height, width = term.offsets.shape
    left, right, block = np.empty((TILE_ROWS, height)), np.empty((TILE_ROWS, width)), np.empty((height, width))
    sums = np.zeros(size)
    for tile in range(len(term.corner)):
        start, count = term.tiles[tile], term.tiles[tile + 1] - term.tiles[tile]
        _vectors(term, start, left[:count], right[:count])
        _weigh(left[:count], term.order[start:], values)
        np.dot(left[:count].T, right[:count], block)
        _scatter(term, block, sums[term.corner[tile] :])
    return sums


def axis_gram(term: SortedTerm, shape: tuple[int, ...], axis: int, weight: Floats) -> Floats:
    """The weighted sums of products of one axis's B-splines, each times the square of the multipliers."""
    factor = len(term.widths) - len(shape) + axis
    gram, first = np.zeros((shape[axis],) * 2), term.corner // prod(shape[axis + 1 :]) % shape[axis]
    _add_axis_products(term, first, int(term.widths[:factor].sum()), int(term.widths[factor]), weight, gram)
    return gram


def squared_multipliers(term: SortedTerm, weight: Floats) -> Floats:
    """Times the weights, in sorted order."""
    return weight[term.order] * (term.basis[:, 0] ** 2 if term.widths[0] == 1 else 1.0)


@kernel
def _add_axis_products(term: SortedTerm, first: Ints, column: int, order: int, weight: Floats, gram: Floats) -> None:
    for tile in range(len(first)):
        rows = slice(term.tiles[tile], term.tiles[tile + 1])
        basis, weights = term.basis[rows, column:], weight[rows]
        for i in range(order):
            for j in range(i + 1):
                total = 0.0
                for row in range(len(basis)):
                    total += weights[row] * basis[row, i] * basis[row, j]
                gram[first[tile] + i, first[tile] + j] += total
                gram[first[tile] + j, first[tile] + i] = gram[first[tile] + i, first[tile] + j]
