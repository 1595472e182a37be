"""An output is f = coarse + detail. These are the steps that take both levels together."""

from typing import NamedTuple

from loftline.arrays import Flags, Floats, Records
from loftline.basis.design import Design
from loftline.basis.row import VALUE, cell_of, locate
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.coarse import level as coarse
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.coarse.kalman import gather, measure, step, step_rate
from loftline.learn.detail import cells, shrinkage
from loftline.learn.detail import level as detail
from loftline.learn.samples import Rows
from loftline.learn.visits import Visits, fewest_visits

Block = tuple[float, float, float]


class Levels(NamedTuple):
    coarse: coarse.Coarse
    detail: detail.Detail


class Prediction(NamedTuple):
    """It refers to the levels' working space, and holds until the next one."""

    coarse: float
    detail: float
    entries: int  # of the coarse level's design row
    cells: int  # of the detail that are active


class Posterior(NamedTuple):
    """What a published version needs for its variances. The counts of samples go on growing."""

    places: Records  # see `coarse.kalman`
    covariance: Floats
    units: Floats  # (outputs): of the covariance
    visits: Floats  # of the coarse level's cells
    fine_visits: Visits
    priors: Floats  # see `detail.shrinkage`
    noise: Floats  # (outputs)


class Probes(NamedTuple):
    """One thread's working space."""

    coarse: coarse.Probe
    fine: coarse.Probe


def new_levels(basis: CoarseBasis, design: Design) -> Levels:
    return Levels(coarse.new_coarse(basis), detail.new_detail(basis, design))


def posterior(levels: Levels, covariance: Floats, correlations: Floats, stepped: Floats) -> Posterior:
    """`correlations` are the latest, which the last solve may not have had. `stepped` is each bare output's samples."""
    (_, kalman, visits), prior = levels.coarse, levels.detail.shrinkage
    change = correlations / kalman.tracks["correlation"]
    units, noise = kalman.tracks["unit"] * change, prior.outputs["noise"] * change
    for output in stepped.nonzero()[0]:
        units[output] *= 1 + step_rate(stepped[output])
    return Posterior(
        kalman.places, covariance, units, visits.weight, levels.detail.cells.visits, prior.priors.copy(), noise
    )


@inline
def move_to(levels: Levels, x: Floats) -> None:
    coarse.move_to(levels.coarse.probe, x)
    locate(levels.detail.design.tables, x, levels.detail.point)


@inline
def is_bare(levels: Levels, output: int) -> bool:
    """Whether all of an output's splines are left to the detail."""
    return bool(levels.coarse.probe.design.outputs[output].cells == 0 < levels.detail.design.outputs[output].cells)


@inline
def mean(levels: Levels, output: int, x: Floats, gains: Floats, by_gain: Floats) -> Prediction:
    """After `move_to`. Unless `by_gain` is empty, it gets the derivative with respect to each control's gain."""
    for index in range(len(by_gain)):
        by_gain[index] = 0.0
    parameters = levels.coarse.kalman.mean[levels.coarse.kalman.places[output].vector :]
    smooth, entries = coarse.mean(levels.coarse.probe, parameters, output, x, gains, by_gain)
    local, count = detail.mean(levels.detail, output, x, gains, by_gain)
    return Prediction(smooth, local, entries, count)


@inline
def variance(known: Posterior, probes: Probes, output: int, x: Floats, gains: Floats, wrt: int) -> float:
    """Of the value or of one derivative, once both probes have moved to x."""
    covariance, fine = known.covariance[known.places[output].matrix :], probes.fine
    smooth = known.units[output] * coarse.variance(probes.coarse, covariance, output, x, gains, wrt)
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
def observe(levels: Levels, output: int, predicted: Prediction, residual: float, weight: float) -> None:
    """Take in a new sample's residual."""
    if weight > 0.0:
        row, target = levels.coarse.probe.row, predicted.coarse + residual
        gather(levels.coarse.kalman, output, row, predicted.entries, target, weight)
        if is_bare(levels, output):  # its detail learns the sample at once, which leaves none to test the prior on
            detail.visit(levels.detail, predicted.cells, weight)
        else:
            shrinkage.observe(levels.detail.shrinkage, output, levels.detail.active, predicted.cells, residual, weight)
        coarse.visit(levels.coarse, output, weight)


@inline
def familiarity(levels: Levels, output: int, x: Floats, before: Floats, noise: float) -> tuple[float, float]:
    """After `move_to`: how well each level knows x, which the state has reached from `before` in one block.

    The first is the samples seen nearby, and the second is from 0 to 1.
    """
    design, point, visits = levels.coarse.probe.design, levels.coarse.probe.point, levels.coarse.visits
    verified = detail.verified(levels.detail, output, x, before, noise)
    if is_bare(levels, output):
        design, point, visits = levels.detail.design, levels.detail.point, levels.detail.cells.visits
    return fewest_visits(visits, design.tables, point, output), verified


@inline
def close_block(
    levels: Levels, covariance: Floats, output: int, x: Floats, gains: Floats, typical: float
) -> tuple[float, float, Block]:
    """End a block of new samples, the last of which was at x.

    Returns each level's variance there over the noise's in BLOCK_SAMPLES, and what `kalman.update` takes.
    The detail's variance counts for nothing while it is small beside `typical` residuals.
    """
    block, own = measure(levels.coarse.kalman, covariance, output, levels.coarse.probe.row), levels.detail
    noise, arrays = own.shrinkage.outputs[output].noise, (own.design.tables, own.point, own.cells.visits)
    local = cells.variance(*arrays, own.shrinkage.priors, noise, output, x, gains, VALUE)
    samples = tuning.BLOCK_SAMPLES
    return block[1] * samples / max(block[0], samples), samples * local / max(noise, typical, 1e-300), block


@inline
def revisit(levels: Levels, rows: Rows, row: int, output: int, counted: bool) -> tuple[float, int]:
    """After `move_to`: an old sample's residual now, and the detail's active cells.

    The coarse level's equations, if it is `counted` in them, get what the detail has since changed of its target. So
    the two levels fit the sum jointly.
    """
    samples = rows.samples
    now = mean(levels, output, samples.x[row], samples.gains[row, output], samples.x[row, :0])
    old = samples.target[row, output]
    samples.target[row, output] = new = old + rows.detail[row, output] - now.detail
    rows.detail[row, output] = now.detail
    if counted:
        coarse.retarget(levels.coarse, output, now.entries, samples.weight[row, output], old, new)
    return new - now.coarse, now.cells


@inline
def descend(
    levels: Levels, covariance: Floats, output: int, count: float, cells: int, residual: float, weight: float
) -> None:
    """One step on the sample that was last revisited. The output has learnt `count`."""
    detail.descend(levels.detail, cells, residual, weight)
    if is_bare(levels, output):
        step(levels.coarse.kalman, covariance, output, levels.coarse.probe.row.value, count, weight * residual)
