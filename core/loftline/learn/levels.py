"""An output is f = coarse + detail. These are the steps that take both levels together."""

from typing import NamedTuple

from loftline.arrays import Flags, Floats, Records
from loftline.basis.design import Design
from loftline.basis.row import VALUE, Record, cell_of, locate
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.coarse import level as coarse
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.detail import cells, shrinkage
from loftline.learn.detail import level as detail
from loftline.learn.visits import Visits, fewest_visits
from loftline.saved import Derived


class Levels(NamedTuple):
    coarse: coarse.Coarse
    detail: detail.Detail


class Prediction(NamedTuple):
    """It refers to the levels' working space, and holds until the next one."""

    value: float
    beside_coarse: float  # the part of it that the coarse level's equations are not to explain
    entries: int  # of the coarse level's design row
    cells: int  # of the detail that are active


class Posterior(NamedTuple):
    """What a published version needs for its variances. The counts of samples go on growing."""

    places: Derived[Records]  # see `learn.columns`
    covariance: Derived[Floats]
    margins: Floats  # (outputs): what multiplies the covariance
    visits: Derived[Floats]  # of the coarse level's cells
    fine_visits: Derived[Visits]
    priors: Floats  # see `detail.shrinkage`
    noise: Floats  # (outputs)


class Probes(NamedTuple):
    """One thread's working space."""

    coarse: coarse.Probe
    fine: coarse.Probe


def new_levels(basis: CoarseBasis, design: Design, places: Records) -> Levels:
    return Levels(coarse.new_coarse(basis, places), detail.new_detail(basis, design))


def posterior(levels: Levels, covariance: Floats, margins: Floats) -> Posterior:
    (_, kalman, visits, *_), prior = levels.coarse, levels.detail.shrinkage
    arrays = visits.weight, levels.detail.cells.visits, prior.priors.copy(), prior.outputs["noise"] * margins
    return Posterior(kalman.places, covariance, margins, *arrays)


@inline
def move_to(levels: Levels, x: Floats) -> None:
    coarse.move_to(levels.coarse.probe, x)
    locate(levels.detail.design.tables, x, levels.detail.point)


@inline
def mean(levels: Levels, output: int, x: Floats, gains: Floats, by_gain: Floats) -> Prediction:
    """After `move_to`. Unless `by_gain` is empty, it gets the derivative with respect to each control's gain."""
    for index in range(len(by_gain)):
        by_gain[index] = 0.0
    parameters = levels.coarse.kalman.mean[levels.coarse.kalman.places[output].vector :]
    smooth, entries = coarse.mean(levels.coarse.probe, parameters, output, x, gains, by_gain)
    local, count = detail.mean(levels.detail, output, x, gains, by_gain)
    if levels.coarse.kalman.tracks[output].stepped:
        return Prediction(smooth + local, smooth + local, 0, count)
    return Prediction(smooth + local, local, entries, count)


@inline
def variance(known: Posterior, probes: Probes, output: int, x: Floats, gains: Floats, wrt: int) -> float:
    """Of the value or of one derivative, once both probes have moved to x."""
    covariance, fine = known.covariance[known.places[output].matrix :], probes.fine
    smooth = known.margins[output] * coarse.variance(
        probes.coarse, covariance, known.places[output].size, output, x, gains, wrt
    )
    arrays = fine.design.tables, fine.point, known.fine_visits, known.priors
    local: float = cells.variance(*arrays, known.noise[output], output, x, gains, wrt)
    return float(smooth + local)


@inline
def exclude_unflown(known: Posterior, probes: Probes, output: int, identified: Flags) -> None:
    """However smooth the rest has been, no derivative is identified in a cell that has never held a sample.

    The cells are the coarse level's, if it has any.
    """
    (design, point, _), counts = probes.coarse, known.visits
    if design.outputs[output].cells == 0:
        (design, point, _), counts = probes.fine, known.fine_visits.weight
    for piece in design.tables.pieces[design.tables.first_piece[output] : design.tables.first_piece[output + 1]]:
        if piece.live == piece.controls and counts[piece.first_cell + cell_of(piece, point)] == 0.0:
            for k in range(piece.multipliers):
                identified[piece.multiplier[k]] = False
            for axis in range(piece.rank):
                identified[design.tables.slots[piece.slot[axis]].input] = False


@inline
def observe(levels: Levels, output: int, predicted: Prediction) -> None:
    """Count a new sample where it was predicted."""
    coarse.visit(levels.coarse, output, 1.0)
    if detail.is_alone(levels.detail):  # it learns the sample at once, which leaves none to test its prior on
        detail.visit(levels.detail, predicted.cells, 1.0)
    else:
        shrinkage.observe(levels.detail.shrinkage, output, levels.detail.active, predicted.cells)


@inline
def descend(levels: Levels, output: int, predicted: Prediction, count: float, residual: float, weight: float) -> None:
    """One step on the sample that was last predicted. The output has learnt `count`."""
    detail.descend(levels.detail, predicted.cells, residual, weight)
    if levels.coarse.kalman.tracks[output].stepped:
        coarse.step(levels.coarse, output, count, weight * residual)


@inline
def add_terms(levels: Levels, output: int, predicted: Prediction, out: Floats) -> None:
    """Add each term's detail to its column."""
    prior, active = levels.detail.shrinkage, levels.detail.active
    for k in range(predicted.cells):
        out[prior.term_of_piece[active.piece[k]] - prior.first_term[output]] += active.effect[k]


@inline
def score_terms(levels: Levels, output: int, whitened: Floats, innovation: float, weight: float) -> None:
    shrinkage.score(levels.detail.shrinkage, output, whitened, innovation, weight)


@inline
def further_variance(levels: Levels, output: int, x: Floats, gains: Floats) -> float:
    """After `move_to`: that of the value, as far as the coarse level's equations know nothing of it."""
    own = levels.detail
    if not levels.coarse.kalman.tracks[output].stepped:
        return 0.0
    arrays = own.design.tables, own.point, own.cells.visits, own.shrinkage.priors
    return float(cells.variance(*arrays, own.shrinkage.outputs[output].noise, output, x, gains, VALUE))


@inline
def familiarity(
    levels: Levels, output: int, x: Floats, before: Floats, samples: float, scale: Record
) -> tuple[float, float]:
    """After `move_to`: how well the model knows x, which the state has reached from `before` in so many samples.

    The first is the samples seen nearby, and the second is from 0 to 1.
    """
    design, point, visits = levels.coarse.probe.design, levels.coarse.probe.point, levels.coarse.visits
    noise = max(scale.noise, tuning.LEAST_TYPICAL**2 * scale.variance)
    verified = detail.verified(levels.detail, output, x, before, samples, noise)
    if detail.is_alone(levels.detail):
        design, point, visits = levels.detail.design, levels.detail.point, levels.detail.cells.visits
    return fewest_visits(visits, design.tables, point, output), verified
