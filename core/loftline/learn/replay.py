"""ADAM's samples: each one as it leaves the hold, and old ones drawn from the store."""

import numpy as np

from loftline.arrays import Floats
from loftline.basis.row import locate
from loftline.jit import inline
from loftline.learn import levels, tuning
from loftline.learn.detail.level import visit
from loftline.learn.detail.shrinkage import all_redundant
from loftline.learn.hold import HELD, RELEASED, release_next
from loftline.learn.samples import STORED, draw, draw_recent, keep
from loftline.learn.state import Work


@inline
def replay(work: Work, covariance: Floats, effort: float) -> None:
    """One block's steps. An output gets as many old samples as its detail has been of use.

    With no splines in the coarse levels, nothing else would follow the flight. Then held samples are drawn too.
    """
    hold, store, clock, outputs = work.hold, work.store, work.clock[0], len(work.statistics)
    most, number, eager = 0.0, 0, len(work.levels.coarse.visits.weight) == 0
    for output in range(outputs if store.counts[STORED] else 0):
        most = max(most, _replays(work.levels, output, effort))
    stride = tuning.IDLE_STRIDE if most == 0.0 and all_redundant(work.levels.detail.shrinkage) else 1
    while True:
        released, rows, counted = release_next(hold, clock), store.rows, True
        if released >= 0 and not len(store.bucket):
            continue
        if released >= 0:
            locate(work.levels.detail.design.tables, hold.rows.samples.x[released], work.levels.detail.point)
            row = keep(store, hold.rows, released, work.levels.detail.point)
            if stride > 1 and draw(store, stride):
                continue
        elif number < most:
            waiting = hold.counts[HELD] - hold.counts[RELEASED]
            if (number * tuning.RECENT_REPLAY_SHARE) % 1.0 >= tuning.RECENT_REPLAY_SHARE:
                row = draw(store, store.counts[STORED])
            elif eager and waiting:
                row, rows, counted = hold.counts[RELEASED] + draw(store, waiting), hold.rows, False
            else:
                row = draw_recent(store, int(tuning.RECENT_REPLAY_S * clock.rate))
            number += 1
        else:
            return
        levels.move_to(work.levels, rows.samples.x[row])
        for output in range(outputs):
            weight, statistics = rows.samples.weight[row, output], work.statistics[output]
            if weight > 0.0 and (released >= 0 or number <= _replays(work.levels, output, effort)):
                residual, cells = levels.revisit(work.levels, rows, row, output, counted)
                if released >= 0 and not eager:
                    visit(work.levels.detail, cells, weight * stride)
                if statistics.count < tuning.HEAD_START_SAMPLES:
                    continue
                bound = tuning.MAX_STEP_ERROR * np.sqrt(statistics.noise)
                residual = min(max(residual, -bound), bound)
                levels.descend(work.levels, covariance, output, statistics.count, cells, residual, weight)


@inline
def _replays(both: levels.Levels, output: int, effort: float) -> float:
    use = 1.0 if levels.is_bare(both, output) else min(both.detail.shrinkage.outputs[output].use / tuning.FULL_USE, 1.0)
    return float(np.floor(effort * use * tuning.REPLAYS * tuning.BLOCK_SAMPLES))
