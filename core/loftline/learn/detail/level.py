"""The detail as a whole: a step on a sample, and the pass that follows some steps."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.design import Design
from loftline.basis.row import Point, cell_of, new_point
from loftline.dab import expand_cells, project_vertices, vertices_of_cells
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.detail import cells as _cells
from loftline.learn.detail.adam import Adam, new_adam, step
from loftline.learn.detail.cells import Active, Cells, new_active, new_cells
from loftline.learn.detail.passes import CHANGED, COST, VERTICES, Passes, mark_changed, mark_unpublished, new_passes
from loftline.learn.detail.roughness import RIDGE, ROUGHNESS, TAIL, block_of, penalise
from loftline.learn.detail.shrinkage import Shrinkage, is_redundant, new_shrinkage
from loftline.learn.visits import add_visit, visits_near
from loftline.saved import Derived, require


class Detail(NamedTuple):
    design: Derived[Design]
    point: Derived[Point]
    active: Derived[Active]
    cells: Cells
    adam: Adam
    shrinkage: Shrinkage
    passes: Derived[Passes]
    piece_of_term: Derived[Ints]  # one of each term's pieces


def new_detail(basis: CoarseBasis, design: Design) -> Detail:
    layout, shrinkage = basis.fine, new_shrinkage(basis)
    return Detail(
        design,
        new_point(design.tables),
        new_active(design.tables),
        new_cells(layout),
        new_adam(layout),
        shrinkage,
        new_passes(layout),
        np.searchsorted(shrinkage.term_of_piece, np.arange(len(layout.terms))),
    )


@inline
def mean(detail: Detail, output: int, x: Floats, gains: Floats, by_gain: Floats) -> tuple[float, int]:
    return _cells.mean(detail.design.tables, detail.point, detail.cells.local, output, x, gains, by_gain, detail.active)


@inline
def is_alone(detail: Detail) -> bool:
    """Whether the coarse levels have no splines, and leave them all to it."""
    return bool(detail.shrinkage.alone[0])


@inline
def is_idle(detail: Detail) -> bool:
    """Whether they hold as good as all of them."""
    count = 0
    for piece in range(len(detail.shrinkage.priors)):
        count += is_redundant(detail.shrinkage, piece)
    return count == len(detail.shrinkage.priors)


@inline
def replays(detail: Detail, output: int, effort: float) -> float:
    """The old samples that an output is to have for the last few new ones."""
    use = 1.0 if is_alone(detail) else min(detail.shrinkage.outputs[output].use / tuning.FULL_USE, 1.0)
    has_cells = detail.design.outputs[output].cells > 0
    return float(np.floor(has_cells * effort * use * tuning.REPLAYS * tuning.REPLAY_SAMPLES))


@inline
def visit(detail: Detail, count: int, weight: float) -> None:
    """Record a sample in the cells of the last `mean`."""
    tables, active, visits = detail.design.tables, detail.active, detail.cells.visits
    for k, cell in enumerate(active.cell[:count]):
        add_visit(visits, tables, detail.point, tables.pieces[active.piece[k]], cell, weight, active.factor[k])
        detail.passes.weights[cell] = visits.weight[cell] + tuning.EMPTY_WEIGHT


@inline
def descend(detail: Detail, count: int, residual: float, weight: float) -> None:
    """One ADAM step from the last `mean`."""
    pieces, ridges = detail.design.tables.pieces, detail.shrinkage.ridges
    step(detail.adam, detail.cells, pieces, ridges, detail.active, count, residual, weight)
    for cell in detail.active.cell[:count]:
        mark_changed(detail.passes, cell)


@inline
def verified(detail: Detail, output: int, x: Floats, before: Floats, samples: float, noise: float) -> float:
    """From 0 to 1: how surely a jump of the residuals here is no feature of the system that is yet to be learnt.

    It may be one in a cell whose residuals have been large, or in a strange cell that the state crosses quickly.
    """
    tables, visits, least = detail.design.tables, detail.cells.visits, 1.0
    for number in range(tables.first_piece[output], tables.first_piece[output + 1]):
        piece, crossed = tables.pieces[number], 1e-9
        if piece.live < piece.controls or is_redundant(detail.shrinkage, number):
            continue
        for axis in range(piece.rank):
            slot = tables.slots[piece.slot[axis]]
            knot = slot.first_knot + detail.point.cell[piece.slot[axis]]
            crossed += abs(x[slot.input] - before[slot.input]) / (tables.knots[knot + 1] - tables.knots[knot])
        cell, known = piece.first_cell + cell_of(piece, detail.point), visits_near(visits, tables, detail.point, piece)
        known += samples / crossed
        misfit = detail.adam.power[cell] * visits.weight[cell] / (visits.information[cell] * noise + 1e-300)
        fitted = min(tuning.USUAL_MISFIT / (misfit + 1e-300), 1.0) ** 2
        least = min(least, fitted / (1.0 + (tuning.LEAST_SAMPLES / known) ** 2))
    return least


@inline
def smooth(detail: Detail, most_inline: int) -> bool:
    """Plan a pass over the changed cells, and run it if it has at most this many coefficients. False if it has more."""
    passes, plan = detail.passes, detail.passes.plan
    changed, cost = passes.changed[: passes.counts[CHANGED]], 0
    for number, cell in enumerate(changed):
        _price(detail, cell, passes.amounts[number])
        passes.is_changed[cell] = False
    vertices = passes.vertices[: vertices_of_cells(plan, changed, passes.seen, passes.vertices)]
    for vertex in vertices:
        cost += plan.splines[plan.spline_of_vertex[vertex]].block
    passes.counts[VERTICES], passes.counts[COST] = len(vertices), cost
    if cost > most_inline:
        return False
    penalise(plan, passes.stiffness, changed, passes.amounts, detail.cells.local)
    project_vertices(plan, detail.cells.local, passes.weights, vertices, detail.cells.reduced, True, passes.scratch)
    mark_unpublished(passes, vertices)
    passes.counts[CHANGED] = 0
    return True


@inline
def _price(detail: Detail, cell: int, amounts: Floats) -> None:
    """How far the penalty is to act on a cell. The prior has heavy tails, so large coefficients lift it."""
    shrinkage, adam, (start, end) = detail.shrinkage, detail.adam, block_of(detail.passes.plan, cell)
    piece, own = detail.piece_of_term[detail.passes.plan.spline_of_cell[cell]], 0.0
    for coefficient in detail.cells.local[start:end]:
        own += tuning.RIDGE_TAIL * coefficient * coefficient / (end - start)
    adam.lifted[cell] = own / (own + shrinkage.priors[piece] + 1e-300)
    amounts[RIDGE] = adam.unpenalised[cell] * shrinkage.ridges[piece] * (1.0 - adam.lifted[cell])
    amounts[ROUGHNESS] = adam.unpenalised[cell] * shrinkage.roughness[piece]
    amounts[TAIL], adam.unpenalised[cell] = shrinkage.tails[piece], 0.0


def check_detail(detail: Detail) -> None:
    prior, adam = detail.shrinkage, detail.adam
    of_adam = adam.second, adam.steps, adam.power, adam.unpenalised, adam.lifted
    of_prior = prior.priors, prior.ridges, prior.terms["power"], prior.outputs["noise"]
    require(all((array >= 0).all() for array in (*detail.cells.visits, *of_adam, *of_prior)), "detail")


def _cells_of(detail: Detail, output: int) -> slice:
    space = detail.design.outputs[output]
    return slice(space["first_cell"], space["first_cell"] + space["cells"])


def set_coefficients(detail: Detail, output: int, reduced: Floats) -> None:
    """Replace one output's detail with these B-spline coefficients. No pass may be in flight."""
    cells, first = _cells_of(detail, output), detail.design.outputs[output]["first"]
    detail.cells.reduced[first : first + len(reduced)] = reduced
    expand_cells(detail.passes.plan, detail.cells.reduced, np.arange(cells.start, cells.stop), detail.cells.local)


def discount(detail: Detail, output: int, kept: float) -> None:
    """What this output's cells have seen now counts for only this share."""
    for array in (*detail.cells.visits, detail.adam.steps):
        array[_cells_of(detail, output)] *= kept
    weigh_cells(detail)


def weigh_cells(detail: Detail) -> None:
    np.add(detail.cells.visits.weight, tuning.EMPTY_WEIGHT, out=detail.passes.weights)
