"""Sums the normal equations afresh from whole samples, in turns with the noise model and the timing.

A young model does so with all that it has seen, and `fit` with its rows.
"""

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.learn import opening, tuning
from loftline.learn.clock import assume_steps, restart_filters
from loftline.learn.faults.changes import clear_offsets
from loftline.learn.loop import go_over
from loftline.learn.source import Source
from loftline.learn.updates import Updates
from loftline.packed import Packed

Rows = tuple[Floats, Floats, Floats, Ints]  # x, y, t and the streams' names


def relearn_opening(updates: Updates, source: Packed[Source], effort: float) -> None:
    """The stream that is being heard goes last, so that its filters end where they were."""
    work, (_, x, y, t, names) = updates.work, opening.kept(updates.work.opening)
    young = [output for output, scale in enumerate(work.scales) if scale["count"] <= tuning.UNSCREENED_SAMPLES]
    y = y.copy()
    for output, column in enumerate(y.T):
        unsound = opening.unsound(column)
        if unsound.any():
            sound_count, last_unsound = len(x) - unsound.sum(), np.flatnonzero(unsound)[-1]
            if sound_count <= tuning.OPENING_GROWTH * last_unsound + tuning.UNSCREENED_SAMPLES:
                young.append(output)
        column[unsound] = np.nan
    order = np.lexsort((names, names == source.value.status["name"][0]))
    rows = x[order], y[order], t[order], names[order]
    for output in young:
        _start_again(updates, output)
    if young:
        _sum_rows(updates, source, rows)  # for the scales alone
    for _ in range(tuning.OPENING_ROUNDS):
        if learn_again(updates, source, rows) < tuning.SETTLED_TIMING_S:
            break
    opening.schedule_next(work.opening, effort)
    updates.calibration.follow_relearning()
    updates.estimator.follow_solves(renewed=True)


def _start_again(updates: Updates, output: int) -> None:
    """Its first samples may have set its origin and scale wrongly."""
    clear_offsets(updates.work.changes, output)
    for part in (updates.noise, updates.calibration, updates.estimator):
        part.start_again(output)


def _sum_rows(updates: Updates, source: Packed[Source], rows: Rows) -> None:
    work, solver, row = updates.work, updates.estimator.solver, 0
    updates.noise.recount()
    updates.estimator.clear_sums()
    restart_filters(work.clock[0])
    while row < len(rows[0]):
        row = go_over(updates.packed, source, solver.covariance, *rows, row)
        solver.commit(work.rows.filled.item(), work.clock["rate"].item(), fading=False)


def learn_again(updates: Updates, source: Packed[Source], rows: Rows) -> float:
    """One round. Returns how far it moved the timing, in s."""
    updates.review(kept=tuning.ROUND_MEMORY)
    _sum_rows(updates, source, rows)
    for left in reversed(range(tuning.RESCALINGS)):
        misfits = updates.solve(rounds=1)
        if not left or (np.abs(np.log(misfits)) < tuning.SETTLED_NOISE).all():
            break
        # The rows were weighted by the residuals of the last estimate, which held its errors too.
        for output, equations in enumerate(updates.estimator.solver.equations):
            equations.rescale(updates.noise.rescale(output, misfits[output]))
    return updates.retime()


def fit_series(updates: Updates, source: Packed[Source], x: Floats, y: Floats, t: Floats) -> None:
    """The noise and the timing are found in the liveliest stretch of a long log, and then all of it is summed."""
    clock, names = updates.work.clock[0], np.zeros(len(t), np.int64)
    assume_steps(clock, np.diff(t))
    starts = range(0, max(len(x) - tuning.TUNING_SAMPLES, 0) + 1, tuning.TUNING_SAMPLES // 2)
    moves = updates.monitor.moves(x)
    start = max(starts, key=lambda start: moves[start : start + tuning.TUNING_SAMPLES].sum())
    stretch = slice(start, start + tuning.TUNING_SAMPLES)
    updates.monitor.set_pace(x[stretch], round(tuning.GATE_MEMORY_S / clock["period"]))
    for number in range(tuning.FIT_ROUNDS):
        move = learn_again(updates, source, (x[stretch], y[stretch], t[stretch], names[stretch]))
        if number and move < tuning.SETTLED_TIMING_S:
            break
    learn_again(updates, source, (x, y, t, names))
    updates.estimator.follow_solves(renewed=True)
