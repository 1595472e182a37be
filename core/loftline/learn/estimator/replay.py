"""ADAM's samples: each one as it leaves the hold, and old ones drawn from the store."""

from loftline.basis.row import locate
from loftline.jit import kernel
from loftline.learn import hold, tuning
from loftline.learn.detail import level as detail
from loftline.learn.estimator import levels
from loftline.learn.samples import STORED, draw, draw_recent, keep
from loftline.learn.state import Work
from loftline.packed import Packed, unpack


@kernel
def replay(packed: Packed[Work], effort: float) -> None:
    """The steps for the last few samples. An output gets as many old ones as its detail has been of use.

    Where the detail is all there is, nothing else would follow the flight. Then held samples are drawn too.
    """
    work = unpack(packed)
    held, store, clock, own = work.hold, work.store, work.clock[0], work.levels.detail
    most, number, outputs, eager = 0.0, 0, len(work.scales), detail.is_alone(own)
    for output in range(outputs if store.counts[STORED] else 0):
        most = max(most, detail.replays(own, output, effort))
    stride = tuning.IDLE_STRIDE if most == 0.0 and detail.is_idle(own) else 1
    while True:
        released, samples = hold.release_next(held, clock), store.samples
        if released >= 0 and not len(store.bucket):
            continue
        if released >= 0:
            locate(own.design.tables, held.samples.x[released], own.point)
            row = keep(store, held.samples, released, own.point)
            if stride > 1 and draw(store, stride):
                continue
        elif number < most:
            waiting = held.counts[hold.ADDED] - held.counts[hold.RELEASED]
            if (number * tuning.RECENT_REPLAY_SHARE) % 1.0 >= tuning.RECENT_REPLAY_SHARE:
                row = draw(store, store.counts[STORED])
            elif eager and waiting:
                row, samples = (held.counts[hold.RELEASED] + draw(store, waiting)) % hold.CAPACITY, held.samples
            else:
                row = draw_recent(store, int(tuning.RECENT_REPLAY_S * clock.rate))
            number += 1
        else:
            return
        levels.move_to(work.levels, samples.x[row])
        for output in range(outputs):
            weight, scale = samples.weight[row, output], work.scales[output]
            if weight > 0.0 and (released >= 0 or number <= detail.replays(own, output, effort)):
                now = levels.mean(work.levels, output, samples.x[row], samples.gains[row, output], samples.x[row, :0])
                if released >= 0 and not eager:
                    detail.visit(own, now.cells, weight * stride)
                levels.descend(work.levels, output, now, scale, samples.target[row, output], weight)
