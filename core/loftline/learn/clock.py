"""The learner's count of samples, and the sample rate that turns a duration in seconds into one."""

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.saved import MAX_COUNT, require

CLOCK = np.dtype(
    [
        ("seen", "i8"),  # samples, learnt from or not
        ("updates_due", "i8"),  # the count at which the loop hands back for the periodic updates
        ("reviewed", "i8"),  # the count at which the noise and the excitation were last measured
        ("epoch", "i8"),  # counts the changes of the model after which a stream's filters must start again
        ("block", "i8"),  # samples that are averaged into one row of the equations
        ("rate", "f8"),  # samples a second in one stream, as of the last periodic update
        ("period", "f8"),  # the running mean of the seconds between two
        ("timed", "f8"),  # samples in that mean
        ("lost", "f8"),  # the part of it that is dropouts
        ("untimed", "f8"),  # samples since the time last moved on, as it may come in bursts
    ]
)


def new_clock() -> Records:
    clock = np.zeros(1, CLOCK)
    clock["rate"], clock["block"], clock["updates_due"] = tuning.NOMINAL_RATE, 1, 1
    return clock


@inline
def tick(clock: Record, elapsed: float) -> None:
    """Count a sample that came this long after its stream's last. A gap or a step back says nothing of the rate."""
    clock.seen += 1
    clock.untimed += 1.0
    if elapsed != 0.0:
        if 0.0 < elapsed <= tuning.GAP_S:
            clock.timed = min(clock.timed + clock.untimed, max(tuning.RATE_MEMORY_SAMPLES, clock.untimed))
            dropout = elapsed > tuning.DROPOUT_STEPS * clock.untimed * clock.period > 0.0
            clock.lost += (dropout * elapsed - clock.untimed * clock.lost) / clock.timed
            clock.period += (elapsed - clock.untimed * clock.period) / clock.timed
        clock.untimed = 0.0


@inline
def is_break(clock: Record, elapsed: float) -> bool:
    """Whether a sample that came this long after the last shares no noise with it."""
    return bool(elapsed < 0.0 or elapsed > max(tuning.BREAK_S, tuning.BREAK_STEPS * clock.period))


@inline
def hasten(clock: Record, samples: int) -> None:
    """The periodic updates are to come within so many samples."""
    clock.updates_due = min(clock.updates_due, clock.seen + samples)


def schedule(clock: Record, samples: int) -> None:
    clock["updates_due"] = clock["seen"] + samples


def begin_review(clock: Record) -> float:
    """Returns the seconds since the last. Two digits of the rate keep the rounding of `t` out of what is learnt."""
    if clock["period"] > 0:
        clock["rate"] = float(f"{min(max(1 / clock['period'], tuning.RATE_RANGE[0]), tuning.RATE_RANGE[1]):.2g}")
    samples, clock["reviewed"] = clock["seen"] - clock["reviewed"], clock["seen"]
    return float(samples / clock["rate"])


def set_block(clock: Record, samples: int) -> None:
    clock["block"] = samples


def review_soon(clock: Record) -> None:
    clock["reviewed"] = max(clock["seen"] - int(tuning.REVIEW_S * clock["rate"]), 0)


def restart_filters(clock: Record) -> None:
    """Every stream's, since the rows that they hold are of another model."""
    clock["epoch"] += 1


def assume_seen(clock: Record, samples: float) -> None:
    clock["seen"] = clock["reviewed"] = min(max(samples, tuning.UNSCREENED_SAMPLES), MAX_COUNT // 2)


def assume_steps(clock: Record, steps: Floats) -> None:
    """As if rows had come so far apart."""
    clock["period"], clock["timed"] = np.median(steps[steps > 0]), tuning.RATE_MEMORY_SAMPLES


def check_clock(clock: Record) -> None:
    require(0 <= clock["reviewed"] <= clock["seen"] < MAX_COUNT and 0 <= clock["epoch"] < MAX_COUNT, "clock")
    require(clock["updates_due"] <= clock["seen"] + tuning.UPDATE_SAMPLES and clock["block"] > 0, "clock")
    require(tuning.RATE_RANGE[0] <= clock["rate"] <= tuning.RATE_RANGE[1], "clock")
    require(min(clock["period"], clock["timed"], clock["untimed"]) >= 0, "clock")
