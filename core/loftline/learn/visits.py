"""How many samples each cell of a layout has seen, and where in it they lay."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout, PlacedTerm
from loftline.basis.row import Point, Record, cell_of
from loftline.basis.tables import Tables
from loftline.jit import inline
from loftline.learn import tuning


class Visits(NamedTuple):
    weight: Floats  # (cells): of the samples in each
    information: Floats  # (cells): that weight times the square of what multiplied the spline
    marginals: Floats  # (cells, axes, orders): the information, spread along each axis by the Bernstein basis


def marginal_shape(layout: Layout) -> tuple[int, int, int]:
    axes = [placed.term.axes for placed in layout.terms]
    return layout.cells, max(map(len, axes), default=0), max((a.order for own in axes for a in own), default=0)


def new_visits(layout: Layout) -> Visits:
    return Visits(np.zeros(layout.cells), np.zeros(layout.cells), np.zeros(marginal_shape(layout)))


@inline
def add_visit(
    visits: Visits, tables: Tables, point: Point, piece: Record, cell: int, weight: float, factor: float
) -> None:
    information = weight * factor * factor
    visits.weight[cell] += weight
    visits.information[cell] += information
    for axis in range(piece.rank):
        basis, marginal = point.bernstein[piece.slot[axis], 0], visits.marginals[cell, axis]
        for k in range(tables.slots[piece.slot[axis]].order):
            marginal[k] += information * abs(basis[k])


@inline
def share_seen(visits: Visits, cell: int, axis: int, k: int) -> float:
    """Of a cell's information, the share that lies with its k-th Bernstein polynomial along an axis."""
    return float(visits.marginals[cell, axis, k] / (visits.information[cell] + 1e-300) + tuning.UNSEEN_SHARE)


@inline
def visits_near(visits: Visits, tables: Tables, point: Point, piece: Record) -> float:
    """The count of the piece's cell if its samples were spread evenly, and less at a side that they have missed."""
    cell = piece.first_cell + cell_of(piece, point)
    near: float = visits.weight[cell]
    for axis in range(piece.rank):
        basis, order, strangeness = point.bernstein[piece.slot[axis], 0], tables.slots[piece.slot[axis]].order, 0.0
        for k in range(order):
            strangeness += abs(basis[k]) / share_seen(visits, cell, axis, k)
        near *= order / strangeness
    return near


@inline
def fewest_visits(visits: Visits, tables: Tables, point: Point, output: int) -> float:
    """`visits_near`, in the term of this output that has seen the fewest."""
    fewest = 1e9  # for an output with no terms
    for piece in tables.pieces[tables.first_piece[output] : tables.first_piece[output + 1]]:
        if piece.live == piece.controls:
            fewest = min(fewest, visits_near(visits, tables, point, piece))
    return fewest


def add_evenly(visits: Visits, placed: PlacedTerm, counts: Floats, power: float) -> None:
    """Add samples whose places within one term's cells are not known. `power` is their mean square factor."""
    visits.weight[placed.cell_span] += counts
    visits.information[placed.cell_span] += counts * power
    for k, axis in enumerate(placed.term.axes):
        visits.marginals[placed.cell_span, k, : axis.order] += counts[:, None] * power / axis.order


def reflect(visits: Visits, placed: PlacedTerm, axis: int, opposite: Ints) -> None:
    """Along one axis of a term, each cell takes over what its opposite has seen."""
    grid = [a.cells for a in placed.term.axes]
    for array in (whole[placed.cell_span] for whole in visits):
        array[:] = array.reshape(*grid, -1).take(opposite, axis).reshape(array.shape)
    along = visits.marginals[placed.cell_span, axis, : placed.term.axes[axis].order]
    along[:] = along[:, ::-1].copy()
