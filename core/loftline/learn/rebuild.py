"""Starts a new learner from knowledge, as if it had just learnt it: after `fit`, or from another algorithm's file."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.layout import Layout
from loftline.jit import kernel
from loftline.learn import tuning
from loftline.learn.coarse.basis import describe
from loftline.learn.coarse.prolongation import add_prolonged
from loftline.learn.detail.level import set_coefficients, visit, weigh_cells
from loftline.learn.detail.shrinkage import expect_at_least
from loftline.learn.faults.detector import train_as_if
from loftline.learn.knowledge import Knowledge
from loftline.learn.levels import move_to, revisit
from loftline.learn.noise.residuals import set_statistics
from loftline.learn.samples import Rows, copy_row, keep, some_rows
from loftline.learn.state import Work
from loftline.learn.updates import Updates
from loftline.learn.visits import add_evenly
from loftline.optimum.information import Samples, order_by_cell
from loftline.optimum.posterior import MIN_NOISE
from loftline.packed import Packed, unpack

SORTED_ROWS = 1 << 16  # are summed together, cell by cell, which bounds the copies


def rebuild(updates: Updates, knowledge: Knowledge) -> None:
    work, monitor, estimator, changes = updates.work, updates.monitor, updates.estimator, knowledge.changes
    layout, outputs = estimator.basis.fine, list(range(len(work.statistics)))
    work.faults.gains[:], work.faults.offsets[:] = changes.gains, knowledge.offsets
    updates.recovery.mirrored[:] = changes.mirrored
    updates.tracker.estimates.gain_variance[:] = changes.gain_variance
    updates.tracker.estimates.slope_variance[:] = changes.slope_variance
    work.excitation.moments[:], monitor.motion.separable[:] = knowledge.moments, knowledge.separable
    if knowledge.statistics.weight.any():
        work.clock["seen"] = min(max(monitor.learnt, tuning.UNSCREENED_SAMPLES), 1 << 61)
    for output in outputs:
        set_statistics(work.statistics[output], *(column[output] for column in knowledge.statistics))
        estimator.solver.set_mean(output, _padded(updates, output, knowledge.affine[output]))
    monitor.update(estimator.slopes())
    newest = some_rows(knowledge.recent, slice(knowledge.repeated, None))
    chosen = [_sum_equations(updates, output, knowledge, newest) for output in outputs]
    work.faults.usual_steps[:] = knowledge.statistics.noise
    estimator.solver.renew([output for output in outputs if not chosen[output]], 0, tuning.REBUILDING_ROUNDS)
    means = [_split(updates, output, knowledge) for output in outputs]
    for rows in (knowledge.samples, newest):
        _take_rows(updates.packed, rows)
    _count_visits(updates, knowledge.visits)
    estimator.commit()
    estimator.solver.renew(outputs, 0, rounds=1)  # for the covariance
    estimator.solver.schedule[:] = monitor.learnt
    for output in outputs:
        estimator.solver.set_mean(output, means[output])
        _expect_healthy_flight(updates, layout, output, knowledge)
        if changes.unsettled[output]:
            updates.tracker.take_over(output)
    estimator.follow_solves(renewed=True)


def _padded(updates: Updates, output: int, affine: Floats) -> Floats:
    equations = updates.estimator.solver.equations[output]
    return np.pad(affine[: equations.head], (0, equations.prior.size - equations.head))


def _prolonged(updates: Updates, output: int, parameters: Floats) -> Floats:
    layout = updates.estimator.basis.fine
    add_prolonged(updates.work.served.prolongation, output, parameters, splines := np.zeros(layout.size))
    return splines[layout.spans[output]]


def _sum_equations(updates: Updates, output: int, knowledge: Knowledge, newest: Rows) -> bool:
    """From the given ones if their basis holds the coarse level's, and otherwise from the samples.

    Returns whether the prior's strengths came with them.
    """
    basis, solver, given = updates.estimator.basis, updates.estimator.solver, knowledge.equations.get(output)
    equations, sets, chosen = solver.equations[output], [knowledge.recent], False
    if given and np.array_equal(given.basis, basis.describe(output)):
        equations.information = given.information.copy()
        if given.strengths is not None:
            equations.strengths[:], chosen = given.strengths, True
    elif given and np.array_equal(given.basis, describe(basis.fine.spec.terms[output])):
        unit = np.eye(equations.prior.size)
        rows = np.array([np.r_[one[: equations.head], _prolonged(updates, output, one)] for one in unit])
        gram, moment, totals = equations.information
        gram[:] = rows @ given.information.gram @ rows.T
        gram[:], moment[:], totals[:] = (gram + gram.T) / 2, rows @ given.information.moment, given.information.totals
    else:
        sets = [knowledge.samples, newest]
    for samples, _ in sets:
        for start in range(0, len(samples.x), SORTED_ROWS):
            order = start + order_by_cell(basis.layout.spec.terms[output], samples.x[start : start + SORTED_ROWS])
            gains = samples.gains if len(samples.gains) == 1 else samples.gains[order]
            solver.add(
                output, Samples(samples.x[order], samples.target[order], samples.weight[order], gains), len(order)
            )
    equations.noise[0] = knowledge.statistics.noise[output]
    return chosen


def _split(updates: Updates, output: int, knowledge: Knowledge) -> Floats:
    """Give the detail what the coarse level cannot fit of an output's splines, and return that level's parameters."""
    estimator, equations = updates.estimator, updates.estimator.solver.equations[output]
    splines = knowledge.coefficients[estimator.basis.fine.spans[output]]
    head = knowledge.affine[output, : equations.head]
    if equations.prior.size == len(head) + len(splines):
        mean = np.r_[head, splines]
    else:
        noise = equations.noise[0] * knowledge.statistics.correlation[output]
        mean = equations.best_given(head, max(noise / (updates.monitor.amplitude(output) or 1.0) ** 2, MIN_NOISE))
        set_coefficients(updates.work.levels.detail, output, splines - _prolonged(updates, output, mean))
    estimator.solver.set_mean(output, mean)
    return np.asarray(mean)


@kernel
def _take_rows(packed: Packed[Work], rows: Rows) -> None:
    """Count each row in its cells, take the detail out of its target, and offer it to the store."""
    work = unpack(packed)
    own, store = work.hold.rows, work.store  # the hold is empty, and lends its first row
    for row in range(len(rows.detail) if len(store.bucket) else 0):
        copy_row(rows, row, own, 0)
        move_to(work.levels, own.samples.x[0])
        total = 0.0
        for output, weight in enumerate(own.samples.weight[0]):
            total += weight
            if weight > 0.0:
                visit(work.levels.detail, revisit(work.levels, own, 0, output, True)[1], weight)
        if total > 0.0:
            keep(store, own, 0, work.levels.detail.point)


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
        scale = counts.sum() * updates.work.statistics["variance"][placed.output]
        expect_at_least(detail.shrinkage, number, squares @ counts / (scale + 1e-300))
    weigh_cells(detail)
    for whole, part in basis.pairs():
        counts = cells.visits.weight[whole.cell_span].reshape([axis.cells for axis in whole.term.axes])
        kept = {axis.input: axis.knots[:-1] for axis in part.term.axes}
        for k, axis in enumerate(whole.term.axes):
            counts = np.add.reduceat(counts, np.searchsorted(axis.knots, kept.get(axis.input, axis.knots[:1])), axis=k)
        add_evenly(coarse.visits, part, counts.ravel(), 1.0)


def _expect_healthy_flight(updates: Updates, layout: Layout, output: int, knowledge: Knowledge) -> None:
    """Train the detector as the samples would have."""
    faults, statistics, named = updates.work.faults, knowledge.statistics, list(layout.spec.slopes[output])
    effects = knowledge.affine[output, 1 : 1 + len(named)] * updates.monitor.motion.deviation[output, named]
    variance = effects**2 @ np.isin(named, layout.spec.controls)
    train_as_if(faults.detector, output, statistics.weight[output], statistics.correlation[output], float(variance))
    predictive = faults.predictive[output]
    predictive["scale"] = statistics.variance[output]
    predictive["weight"] = predictive["lasting_weight"] = predictive["verified"] = 1.0
