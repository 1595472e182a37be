"""Starts a new learner from knowledge, as if it had just learnt it: after `fit`, or from another algorithm's file."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.design import new_row
from loftline.jit import kernel
from loftline.learn import levels, opening, tuning
from loftline.learn.coarse.basis import describe
from loftline.learn.coarse.level import add_slopes
from loftline.learn.coarse.prolongation import add_prolonged
from loftline.learn.detail.level import set_coefficients, visit, weigh_cells
from loftline.learn.detail.shrinkage import expect_at_least
from loftline.learn.knowledge import Knowledge
from loftline.learn.noise.scales import set_scales
from loftline.learn.samples import keep
from loftline.learn.state import Work
from loftline.learn.updates import Updates
from loftline.learn.visits import add_evenly
from loftline.optimum.information import Information, Samples, accumulate, new_group, no_information, order_by_cell
from loftline.optimum.posterior import MIN_NOISE
from loftline.packed import Packed, unpack
from loftline.saved import MAX_COUNT

SORTED_ROWS = 1 << 16  # are summed together, cell by cell, which bounds the copies
SLOPE_ROWS = 200  # stand for all in the mean slopes


def rebuild(updates: Updates, knowledge: Knowledge) -> None:
    work, monitor, estimator, changes = updates.work, updates.monitor, updates.estimator, knowledge.changes
    solver, outputs = estimator.solver, range(len(work.scales))
    work.changes.gains[:], work.changes.offsets[:] = changes.gains, knowledge.offsets
    updates.tracker.recovery.mirrored[:] = changes.mirrored
    work.excitation.moments[:], monitor.motion.separable[:] = knowledge.moments, knowledge.separable
    for output in outputs:
        set_scales(work.scales[output], *(column[output] for column in knowledge.statistics))
        head = solver.equations[output].head
        estimator.slopes[output, updates.spec.slopes[output]] = knowledge.affine[output, 1:head]
    if knowledge.statistics.variance.any():
        seen = min(max(monitor.learnt, tuning.UNSCREENED_SAMPLES), MAX_COUNT // 2)
        work.clock["seen"] = work.clock["reviewed"] = seen
        opening.close(work.opening)
    monitor.update(estimator.slopes * changes.gains)
    chosen = [_sum_equations(updates, output, knowledge) for output in outputs]
    solver.renew([output for output in outputs if not chosen[output]], 0, tuning.REBUILDING_ROUNDS)
    means = [_split(updates, output, knowledge) for output in outputs]
    for samples in (knowledge.samples, knowledge.recent):
        _take_samples(updates.packed, samples)
    _count_visits(updates, knowledge.visits)
    variances = np.zeros(work.detector.slack.shape)
    updates.signatures.fill(variances, changes.slope_variance, changes.gain_variance)
    estimator.measure_slopes()
    updates.tracker.take_over(variances)
    updates.solve(rounds=1)  # for the covariance
    for output in outputs:
        solver.set_mean(output, np.pad(means[output], (0, len(solver.means[output]) - len(means[output]))))
    updates.timing.take_over(*knowledge.timing)
    estimator.measure_slopes()
    updates.review()
    work.scales["bias"], work.scales["correlation"] = knowledge.bias, knowledge.statistics.correlation
    estimator.follow_solves(renewed=True)
    updates.schedule_next()


def _prolonged(updates: Updates, output: int, parameters: Floats) -> Floats:
    layout = updates.estimator.basis.fine
    add_prolonged(updates.work.served.prolongation, output, parameters, splines := np.zeros(layout.size))
    return splines[layout.spans[output]]


def _sum_equations(updates: Updates, output: int, knowledge: Knowledge) -> bool:
    """From the given ones if their basis holds the coarse level's, and otherwise from the samples.

    Returns whether the prior's strengths came with them.
    """
    basis, given = updates.estimator.basis, knowledge.equations.get(output)
    equations, sets, chosen = updates.estimator.solver.equations[output], [knowledge.recent], False
    information, (design, point, row) = no_information(equations.prior.size), updates.work.levels.coarse.probe
    if given and np.array_equal(given.basis, basis.describe(output)):
        information = given.information.copy()
        if given.strengths is not None:
            equations.strengths[:], chosen = given.strengths, True
    elif given and np.array_equal(given.basis, describe(basis.fine.spec.terms[output])):
        unit = np.eye(equations.prior.size)
        rows = np.array([np.r_[one[: equations.head], _prolonged(updates, output, one)] for one in unit])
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
    if amplitude := updates.monitor.amplitude(output):  # a constant says nothing of any size
        equations.take(information, max(noise, MIN_NOISE * amplitude**2))
    return chosen


def _split(updates: Updates, output: int, knowledge: Knowledge) -> Floats:
    """Give the detail what the coarse level cannot fit of an output's splines, and return that level's parameters."""
    estimator, equations = updates.estimator, updates.estimator.solver.equations[output]
    splines = knowledge.coefficients[estimator.basis.fine.spans[output]]
    head = knowledge.affine[output, : equations.head]
    if equations.prior.size == len(head) + len(splines):
        mean = np.r_[head, splines]
    else:
        mean = equations.best_given(head, updates.monitor.amplitude(output) or 1.0)
        set_coefficients(updates.work.levels.detail, output, splines - _prolonged(updates, output, mean))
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
                setting = weight / (work.scales[output].usual + 1e-100), work.input_noise.variances[output], 0.0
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


def _count_visits(updates: Updates, visits: Floats) -> None:
    """Add the samples that are counted but no longer stored, as if spread evenly over their cells."""
    basis, (coarse, detail), moments = updates.estimator.basis, updates.work.levels, updates.work.excitation.moments
    layout, cells = basis.fine, detail.cells
    mean, square = (sums[1:] / max(moments[0, 0], 1) for sums in (moments[0], moments.diagonal()))
    power = np.abs(layout.centre**2 + layout.half_range * (2 * layout.centre * mean + layout.half_range * square))
    for number, placed in enumerate(layout.terms):
        counts, multipliers = cells.visits.weight[placed.cell_span], list(placed.term.multipliers)
        gone = np.maximum(visits[placed.cell_span] - counts, 0)
        add_evenly(cells.visits, placed, gone, np.prod(power[multipliers] / layout.reach[multipliers] ** 2))
        squares = np.square(cells.local[placed.local_span]).reshape(placed.term.cells, -1).mean(axis=1)
        scale = counts.sum() * updates.work.scales["variance"][placed.output]
        expect_at_least(detail.shrinkage, number, squares @ counts / (scale + 1e-300))
    weigh_cells(detail)
    for whole, part in basis.pairs():
        counts = cells.visits.weight[whole.cell_span].reshape([axis.cells for axis in whole.term.axes])
        kept = {axis.input: axis.knots[:-1] for axis in part.term.axes}
        for k, axis in enumerate(whole.term.axes):
            counts = np.add.reduceat(counts, np.searchsorted(axis.knots, kept.get(axis.input, axis.knots[:1])), axis=k)
        add_evenly(coarse.visits, part, counts.ravel(), 1.0)
