"""Gives both levels of a new learner what a fit, or another algorithm, has learnt."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.design import new_row
from loftline.jit import kernel
from loftline.learn import tuning
from loftline.learn.coarse.basis import describe
from loftline.learn.coarse.level import add_slopes
from loftline.learn.coarse.prolongation import add_prolonged
from loftline.learn.detail.level import set_coefficients, visit, weigh_cells
from loftline.learn.detail.shrinkage import expect_at_least
from loftline.learn.estimator import levels
from loftline.learn.estimator.periodic import Estimator
from loftline.learn.knowledge import Knowledge
from loftline.learn.samples import keep
from loftline.learn.state import Work
from loftline.learn.visits import add_evenly
from loftline.optimum.information import Information, Samples, accumulate, new_group, no_information, order_by_cell
from loftline.optimum.posterior import MIN_NOISE
from loftline.packed import Packed, unpack

SORTED_ROWS = 1 << 16  # are summed together, cell by cell, which bounds the copies
SLOPE_ROWS = 200  # stand for all in the mean slopes


def take_slopes(estimator: Estimator, knowledge: Knowledge) -> None:
    """Stand-ins for the mean slopes, until there are equations to measure them by."""
    for output, named in enumerate(estimator.basis.fine.spec.slopes):
        estimator.slopes[output, named] = knowledge.affine[output, 1 : 1 + len(named)]


def seed(estimator: Estimator, knowledge: Knowledge) -> list[Floats]:
    """Returns the parameters with which each output is the known spline, which a solve would move."""
    outputs = range(len(estimator.slopes))
    chosen = [_sum_equations(estimator, output, knowledge) for output in outputs]
    estimator.solver.renew([output for output in outputs if not chosen[output]], 0, tuning.REBUILDING_ROUNDS)
    means = [_split(estimator, output, knowledge) for output in outputs]
    for samples in (knowledge.samples, knowledge.recent):
        _take_samples(estimator.packed, samples)
    _count_visits(estimator, knowledge.visits)
    estimator.measure_slopes()
    return [np.pad(means[output], (0, len(estimator.solver.means[output]) - len(means[output]))) for output in outputs]


def _prolonged(estimator: Estimator, output: int, parameters: Floats) -> Floats:
    layout = estimator.basis.fine
    add_prolonged(estimator.work.served.prolongation, output, parameters, splines := np.zeros(layout.size))
    return splines[layout.spans[output]]


def _sum_equations(estimator: Estimator, output: int, knowledge: Knowledge) -> bool:
    """From the given ones if their basis holds the coarse level's, and otherwise from the samples.

    Returns whether the prior's strengths came with them.
    """
    basis, given = estimator.basis, knowledge.equations.get(output)
    equations, sets, chosen = estimator.solver.equations[output], [knowledge.recent], False
    information, (design, point, row) = no_information(equations.prior.size), estimator.work.levels.coarse.probe
    if given and np.array_equal(given.basis, basis.describe(output)):
        information = given.information.copy()
        if given.strengths is not None:
            equations.strengths[:], chosen = given.strengths, True
    elif given and np.array_equal(given.basis, describe(basis.fine.spec.terms[output])):
        unit = np.eye(equations.prior.size)
        rows = np.array([np.r_[one[: equations.head], _prolonged(estimator, output, one)] for one in unit])
        gram = rows @ given.information.gram @ rows.T
        information = Information((gram + gram.T) / 2, rows @ given.information.moment, given.information.totals.copy())
    else:
        sets.append(knowledge.samples)
    group = new_group(len(new_row(design.tables).column))
    for samples in sets:
        for start in range(0, len(samples.x), SORTED_ROWS):
            order = start + order_by_cell(basis.layout.spec.terms[output], samples.x[start : start + SORTED_ROWS])
            gains = samples.gains if len(samples.gains) == 1 else samples.gains[order]
            ordered = Samples(samples.x[order], samples.target[order], samples.weight[order], gains)
            accumulate(design, output, ordered, len(order), point, row, group, information)
    noise = knowledge.statistics.noise[output] * knowledge.statistics.correlation[output]
    if amplitude := estimator.monitor.amplitude(output):  # a constant says nothing of any size
        equations.take(information, max(noise, MIN_NOISE * amplitude**2))
    return chosen


def _split(estimator: Estimator, output: int, knowledge: Knowledge) -> Floats:
    """Give the detail what the coarse level cannot fit of an output's splines, and return that level's parameters."""
    equations = estimator.solver.equations[output]
    splines = knowledge.coefficients[estimator.basis.fine.spans[output]]
    head = knowledge.affine[output, : equations.head]
    if equations.prior.size == len(head) + len(splines):
        mean = np.r_[head, splines]
    else:
        mean = equations.best_given(head, estimator.monitor.amplitude(output) or 1.0)
        set_coefficients(estimator.work.levels.detail, output, splines - _prolonged(estimator, output, mean))
        equations.agree_with(np.pad(mean, (0, len(equations.centre) - len(mean))), equations.count[0])
    estimator.solver.set_mean(output, mean, equations.basis)
    return np.asarray(mean)


@kernel
def _take_samples(packed: Packed[Work], samples: Samples) -> None:
    """Count each in its cells, and offer it to the store."""
    work = unpack(packed)
    for row in range(0, len(samples.x), max(len(samples.x) // SLOPE_ROWS, 1)):
        levels.move_to(work.levels, samples.x[row])
        for output, weight in enumerate(samples.weight[row]):
            if weight > 0.0:
                variance = work.scales[output].usual + 1e-100
                setting = weight / variance, work.input_noise.variances[output], variance, 0.0
                add_slopes(work.levels.coarse, output, samples.x[row], work.changes.gains[output], *setting)
    for row in range(len(samples.x) if len(work.store.bucket) else 0):
        x, total = samples.x[row], 0.0
        levels.move_to(work.levels, x)
        for output, weight in enumerate(samples.weight[row]):
            total += weight
            if weight > 0.0:
                gains = samples.gains[min(row, len(samples.gains) - 1), output]
                visit(work.levels.detail, levels.mean(work.levels, output, x, gains, x[:0]).cells, weight)
        if total > 0.0:
            keep(work.store, samples, row, work.levels.detail.point)


def _count_visits(estimator: Estimator, visits: Floats) -> None:
    """Add the samples that are counted but no longer stored, as if spread evenly over their cells."""
    basis, (coarse, detail), moments = estimator.basis, estimator.work.levels, estimator.work.excitation.moments
    layout, cells = basis.fine, detail.cells
    mean, square = (sums[1:] / max(moments[0, 0], 1) for sums in (moments[0], moments.diagonal()))
    power = np.abs(layout.centre**2 + layout.half_range * (2 * layout.centre * mean + layout.half_range * square))
    for number, placed in enumerate(layout.terms):
        counts, multipliers = cells.visits.weight[placed.cell_span], list(placed.term.multipliers)
        gone = np.maximum(visits[placed.cell_span] - counts, 0)
        add_evenly(cells.visits, placed, gone, np.prod(power[multipliers] / layout.reach[multipliers] ** 2))
        squares = np.square(cells.local[placed.local_span]).reshape(placed.term.cells, -1).mean(axis=1)
        scale = counts.sum() * estimator.work.scales["variance"][placed.output]
        expect_at_least(detail.shrinkage, number, squares @ counts / (scale + 1e-300))
    weigh_cells(detail)
    for whole, part in basis.pairs():
        counts = cells.visits.weight[whole.cell_span].reshape([axis.cells for axis in whole.term.axes])
        kept = {axis.input: axis.knots[:-1] for axis in part.term.axes}
        for k, axis in enumerate(whole.term.axes):
            counts = np.add.reduceat(counts, np.searchsorted(axis.knots, kept.get(axis.input, axis.knots[:1])), axis=k)
        add_evenly(coarse.visits, part, counts.ravel(), 1.0)
