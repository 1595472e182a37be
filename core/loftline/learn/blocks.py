"""What is done at the end of each block of samples: the detector's verdict, and then the coarse level's update."""

from loftline.arrays import Floats
from loftline.jit import inline
from loftline.learn import levels, tuning
from loftline.learn.coarse.kalman import solve_soon, update
from loftline.learn.faults.detector import Z_RESIDUAL, Z, clear_block
from loftline.learn.faults.watch import watch_block
from loftline.learn.hold import HELD
from loftline.learn.noise.residuals import add_to_noise, typical_variance
from loftline.learn.served import show
from loftline.learn.state import Work


@inline
def end_block(work: Work, covariance: Floats) -> None:
    clock, kalman, faults = work.clock[0], work.levels.coarse.kalman, work.faults
    calm, hold = work.scratch.calm, work.hold
    before = hold.rows.samples.x[max(hold.counts[HELD] - 1 - tuning.BLOCK_SAMPLES, 0)]
    for output in range(len(work.statistics)):
        statistics, predictive, track = work.statistics[output], faults.predictive[output], kalman.tracks[output]
        block, sums, news = faults.detector.blocks[output], faults.detector.block_sums[output], (0.0, 0.0, 0.0)
        visits, verified, typical = -1.0, 1.0, typical_variance(statistics)
        if block.moved:
            visits, verified = levels.familiarity(work.levels, output, calm, before, typical)
        block.visits = visits if block.learnt > 0.0 else -1.0
        if track.weight > 0.0 and _has_news(work, output):
            gains = faults.gains[output]
            smooth, local, news = levels.close_block(work.levels, covariance, output, calm, gains, typical)
            predictive.leverage, predictive.local_leverage = smooth + local, local
        elif track.weight == 0.0 and not faults.status[output].settling:
            predictive.leverage = predictive.local_leverage = 0.0
        bare = levels.is_bare(work.levels, output)
        if predictive.exploring > 0.0 and clock.seen > tuning.UNSCREENED_SAMPLES:
            solve_soon(kalman, output)
            clock.updates_due = min(clock.updates_due, clock.seen + 2 * tuning.BLOCK_SAMPLES)
        if watch_block(faults, work.levels.detail.design, clock.rate, output, statistics, verified, bare):
            clock.updates_due = clock.seen
        elif block.learnt > 0.0 and block.noise_weight > 0.0:
            mean, mean_square = sums[Z_RESIDUAL, 0] / sums[Z, 0], block.noise_squares / block.noise_weight
            setting = predictive.leverage, track.correlation, predictive.lasting_weight
            add_to_noise(statistics, clock.rate, mean, mean_square, block.noise_weight, *setting)
            if news[0] > 0.0 and (statistics.count < tuning.HEAD_START_SAMPLES or not bare):
                update(kalman, output, *news)
            if track.pending == tuning.MAX_PENDING:
                clock.updates_due = clock.seen
        clear_block(faults.detector, output)
    show(work.served, kalman, clock.seen, False)


@inline
def _has_news(work: Work, output: int) -> bool:
    """Where the model is sure and right, several blocks are gathered into one update, which costs less."""
    track, predictive = work.levels.coarse.kalman.tracks[output], work.faults.predictive[output]
    detector = work.faults.detector
    sums, unit = detector.block_sums[output], work.statistics[output].noise * track.correlation
    return bool(
        sums[Z_RESIDUAL, 0] ** 2 > tuning.NEWS_DEVIATIONS**2 * unit * sums[Z, 0]
        or predictive.leverage * track.weight > tuning.NEWS_LEVERAGE * tuning.BLOCK_SAMPLES
        or 0.0 <= detector.blocks[output].visits < tuning.FAMILIAR_S * work.clock[0].rate
        or predictive.exploring > 0.0
        or track.weight > tuning.MOST_GATHERED_SAMPLES - tuning.BLOCK_SAMPLES
    )
