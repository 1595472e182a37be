"""An output is f = coarse + detail. The compiled loop and `assess` reach both levels through these steps alone."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from loftline.arrays import Flags, Floats, Records
from loftline.basis.design import Design, add_row, output_row, row_dot
from loftline.basis.row import VALUE, Record, cell_of, locate
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.coarse import kalman
from loftline.learn.coarse import level as coarse
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.detail import cells, shrinkage
from loftline.learn.detail import level as detail
from loftline.learn.visits import Visits, fewest_visits
from loftline.saved import Derived

NO_PASS = -1  # for `most_inline`, while one is in flight


class Levels(NamedTuple):
    coarse: coarse.Coarse
    detail: detail.Detail


class Prediction(NamedTuple):
    """It refers to the levels' working space, and holds until the next one."""

    value: float
    beside_row: float  # the part of it that the design row's parameters are not to explain
    entries: int  # of the coarse level's design row
    cells: int  # of the detail that are active


class Posterior(NamedTuple):
    """What a published version needs for its variances. The counts of samples go on growing."""

    places: Derived[Records]  # see `learn.columns`
    covariance: Derived[Floats]
    margins: Floats  # (outputs): what multiplies the covariance
    skew_errors: Floats  # (columns): see `timing.state_skews`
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


def parameters(levels: Levels) -> Floats:
    return levels.coarse.kalman.mean


def probe_maker(levels: Levels) -> Callable[[], Probes]:
    """It holds only the designs, so an old version does not keep its learner alive."""
    return partial(_new_probes, levels.coarse.probe.design, levels.detail.design)


def _new_probes(*designs: Design) -> Probes:
    return Probes._make(map(coarse.new_probe, designs))


def posterior(levels: Levels, covariance: Floats, margins: Floats, skew_errors: Floats) -> Posterior:
    visits, prior = levels.coarse.visits, levels.detail.shrinkage
    arrays = visits.weight, levels.detail.cells.visits, prior.priors.copy(), prior.outputs["noise"] * margins
    return Posterior(levels.coarse.kalman.places, covariance, margins, skew_errors, *arrays)


@inline
def move_to(levels: Levels, x: Floats) -> None:
    coarse.move_to(levels.coarse.probe, x)
    locate(levels.detail.design.tables, x, levels.detail.point)


@inline
def leverage(levels: Levels, output: int) -> float:
    """The model's variance where it was last measured, over the noise's in one block."""
    return float(levels.coarse.kalman.tracks[output].leverage)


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
def move_probes(probes: Probes, x: Floats) -> None:
    coarse.move_to(probes.coarse, x)
    coarse.move_to(probes.fine, x)


@inline
def served_derivative(
    probes: Probes, head: Floats, coefficients: Floats, output: int, x: Floats, gains: Floats, wrt: int
) -> float:
    """After `move_probes`: that of a version's spline with this constant and these slopes, at any gains."""
    (design, point, row), total = probes.fine, 0.0
    space = design.outputs[output]
    for k in range(output_row(design, output, x, gains, point, wrt, row)):
        beyond = row.column[k] - 1 - space.slopes
        total += row.value[k] * (head[row.column[k]] if beyond < 0 else coefficients[space.first + beyond])
    return total


@inline
def variance(known: Posterior, probes: Probes, output: int, x: Floats, gains: Floats, wrt: int) -> float:
    """After `move_probes`: that of the value, or of one derivative."""
    place, fine = known.places[output], probes.fine
    smooth, count = coarse.variance(probes.coarse, known.covariance[place.matrix :], place.size, output, x, gains, wrt)
    skewed = row_dot(probes.coarse.row, 0, count, known.skew_errors[place.vector :])
    for k in range(fine.design.outputs[output].controls):
        skewed *= tuning.CONTROL_SKEW_SHARE if fine.design.controls[output, k] == wrt else 1.0
    arrays = fine.design.tables, fine.point, known.fine_visits, known.priors
    local: float = cells.variance(*arrays, known.noise[output], output, x, gains, wrt)
    return float(known.margins[output] * smooth + skewed**2 + local)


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
def descend(levels: Levels, output: int, predicted: Prediction, scale: Record, target: float, weight: float) -> None:
    """One step on the sample that was last predicted."""
    if scale.count < tuning.HEAD_START_SAMPLES or levels.detail.design.outputs[output].cells == 0:
        return
    bound = tuning.MAX_STEP_ERROR * math.sqrt(scale.noise)
    residual = min(max(target - predicted.value - coarse.set_aside(levels.coarse, output), -bound), bound)
    detail.descend(levels.detail, predicted.cells, residual, weight)
    coarse.step(levels.coarse, output, scale.count, weight * residual)


@inline
def add_columns(levels: Levels, output: int, predicted: Prediction, row: Floats) -> None:
    """Add the basis, and each term's detail, to a design row."""
    add_row(levels.coarse.probe.row, predicted.entries, 1.0, row)
    prior, active = levels.detail.shrinkage, levels.detail.active
    out = row[levels.coarse.kalman.places[output].size + 1 :]
    for k in range(predicted.cells):
        out[prior.term_of_piece[active.piece[k]] - prior.first_term[output]] += active.effect[k]


@inline
def gather(levels: Levels, output: int, row: Floats, weight: float, samples: float, news: bool, strange: bool) -> float:
    """Take in a block's mean row. Returns the samples gathered if it is time to `measure` them, and otherwise 0.

    That is at once if the block is `news`, and soon at a `strange` place.
    """
    kalman.gather(levels.coarse.kalman, output, row, weight, samples, news)
    track = levels.coarse.kalman.tracks[output]
    eager = strange or track.leverage > tuning.NEWS_LEVERAGE
    due = news or track.samples >= (tuning.REPLAY_SAMPLES if eager else tuning.MOST_GATHERED_SAMPLES)
    return float(due * track.samples)


@inline
def measure(
    levels: Levels, covariance: Floats, output: int, x: Floats, gains: Floats, samples: float, weight: float
) -> float:
    """After `move_to`: set `leverage` for a block of so many samples, in which a constant would have this weight.

    Returns what `update` needs.
    """
    track, own = levels.coarse.kalman.tracks[output], levels.detail
    gathered: float = kalman.measure(levels.coarse.kalman, covariance, output)
    # One block's leverage lies between theirs and its share of that.
    track.leverage = gathered * math.sqrt(samples / track.samples)
    if track.stepped:  # the equations then know nothing of the splines
        arrays = own.design.tables, own.point, own.cells.visits, own.shrinkage.priors
        noise = own.shrinkage.outputs[output].noise
        track.leverage += weight * cells.variance(*arrays, noise, output, x, gains, VALUE)
    return gathered


@inline
def rest(levels: Levels, output: int) -> None:
    """In place of `measure`, for a block that is only watched."""
    levels.coarse.kalman.tracks[output].leverage = 0.0


@inline
def update(levels: Levels, output: int, measured: float, share: float) -> bool:
    """Learn what was measured, with this share of its weight. True if the periodic updates must come before another."""
    kalman.update(levels.coarse.kalman, output, measured, share)
    return bool(levels.coarse.kalman.tracks[output].pending == tuning.MAX_PENDING)


@inline
def solve_soon(levels: Levels, output: int) -> None:
    kalman.solve_soon(levels.coarse.kalman, output)


@inline
def score(levels: Levels, output: int, row: Floats, innovation: float, weight: float) -> None:
    """Judge the priors by how well a new block's whitened row was foretold."""
    terms = row[levels.coarse.kalman.places[output].size + 1 :]
    shrinkage.score(levels.detail.shrinkage, output, terms, innovation, weight)


@inline
def add_slopes(
    levels: Levels, output: int, x: Floats, gains: Floats, weight: float, noise: Floats, variance: float, blocks: float
) -> None:
    """See `coarse.level.add_slopes`."""
    coarse.add_slopes(levels.coarse, output, x, gains, weight, noise, variance, blocks)


@inline
def smooth(levels: Levels, seen: int, most_inline: int) -> bool:
    """Run a pass if one is due at this count. False if that is left to the caller: see `Background.next_pass`."""
    if seen % levels.detail.passes.every[0]:
        return True
    return bool(most_inline != NO_PASS and detail.smooth(levels.detail, most_inline))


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
    if detail.is_alone(levels.detail):  # gradient steps take long to learn what they have seen, and its gains with it
        design, point, visits = levels.detail.design, levels.detail.point, levels.detail.cells.visits
        return verified * fewest_visits(visits, design.tables, point, output), verified
    return fewest_visits(visits, design.tables, point, output), verified
