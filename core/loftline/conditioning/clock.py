"""What a stream's times say: repeats, bursts, dropouts, gaps and steps back."""

import numpy as np

from loftline.conditioning.drops import GAP, LONG_STEP, REPEATED_TIME, STEP_BACK
from loftline.conditioning.state import LONGEST_DROPOUT, MEMORY, MOST_HELD, TURNS
from loftline.jit import inline, kernel

GAP_STEPS = 5.0  # a gap is this many usual steps,
SHORTEST_GAP = 0.025  # and at least this many seconds: no airframe does much unseen in less
REPEAT_STEPS = 1e-3  # a step this short, in usual steps, is a repeated time with rounding on it
SHORTEST_STEP = 1e-9  # s

BURSTS = 3  # in a row show that rows are stamped as they arrive; jitter can make one or two
BURST_MEMORY = 128  # rows without a burst, after which times are believed again


@inline
def restart(stream: np.void, faults: np.void, cause: int) -> None:
    """Start the filters again. The rows that were waiting for the spike test are lost."""
    faults["cause"] = cause
    faults["dropped"][cause] += min(max(stream["rows"] - MOST_HELD, 0), stream["held"])
    stream["rows"] = stream["kept"] = stream["usual_step"] = stream["trended"] = stream["pooled"] = 0.0
    faults["omitted"] = faults["blind"] = faults["settling"] = 0.0


@inline
def drop(faults: np.void, cause: float) -> None:
    faults["dropped"][int(cause)] += 1


@inline
def is_gap(stream: np.void, step: float) -> bool:
    return bool(step > max(GAP_STEPS * stream["usual_step"], SHORTEST_GAP))


@kernel
def tick(settings: np.void, stream: np.void, faults: np.void, time: float) -> float:
    """Move the clock on, and restart if need be. Returns the rows that the step stands for: 0 for a repeat."""
    if _bursts_begin(faults, time):
        restart(stream, faults, REPEATED_TIME)
    step, usual, rows = time - stream["newest"], stream["usual_step"], 1.0 + faults["repeats"]
    if stream["rows"] > 0:
        # The first step has nothing to be compared with until the second comes.
        began_with_gap = usual > max(GAP_STEPS * step, SHORTEST_GAP) and stream["rows"] == 2
        if step < -SHORTEST_STEP:
            if resumes_earlier_clock(stream, faults, time - usual, time):  # a new flight would start afresh
                faults["shared"] = 1.0
            _note_turn(faults, stream["newest"])
            restart(stream, faults, STEP_BACK)
        elif began_with_gap and step > max(SHORTEST_STEP, faults["burst"]):
            restart(stream, faults, GAP)
        elif step <= max(REPEAT_STEPS * usual, SHORTEST_STEP, faults["burst"]):
            faults["repeats"] += 1
            drop(faults, REPEATED_TIME)
            return 0.0
        elif faults["repeats"] > 1 and step > settings["longest_burst"]:
            restart(stream, faults, REPEATED_TIME)
        elif stream["rows"] > 1 and is_gap(stream, step):
            # Unless more is seen than missed, the pause may be a slower rate, or part of a burst.
            if step <= min(LONGEST_DROPOUT, stream["newest"] - faults["unbroken_since"]):
                rows, faults["unbroken_since"] = rows * step / usual, time
            else:
                restart(stream, faults, GAP)
        elif step > settings["longest_step"]:
            restart(stream, faults, LONG_STEP)
        else:
            stream["usual_step"] += (step - usual) / min(stream["rows"], MEMORY)
    if stream["rows"] == 0:
        rows, faults["unbroken_since"] = 1.0, time
    stream["newest"], faults["repeats"] = time, 0.0
    stream["rows"] += 1
    return float(rows)


@inline
def _bursts_begin(faults: np.void, time: float) -> bool:
    """Keep `burst` at the time within which rows share one stamp, or at 0. True when it was 0 and no longer is.

    A burst is a run of rows that lasts for less time than the pause after it.
    """
    step, faults["arrived"] = time - faults["arrived"], time
    if abs(step) <= SHORTEST_STEP:
        return False
    paused, faults["last_step"] = step < 0 or step > GAP_STEPS * faults["last_step"], abs(step)
    faults["since_burst"] += 1
    if faults["since_burst"] > BURST_MEMORY:
        faults["burst"] = 0.0
    if not paused:
        faults["run"] += step
        return False
    run, faults["run"] = faults["run"], 0.0
    if not 0 < run < step:
        faults["bursts"] = 0.0
        return False
    faults["period"] = min(faults["period"], run + step) if faults["bursts"] else run + step
    faults["bursts"], faults["since_burst"] = (faults["bursts"] + 1) % BURSTS, 0.0
    if faults["bursts"]:
        return False
    begun, faults["burst"] = faults["burst"] == 0, faults["period"] / 2
    return bool(begun)


@inline
def _note_turn(faults: np.void, time: float) -> None:
    faults["left_at"][int(faults["turns"]) % TURNS] = time
    faults["turns"] += 1 if faults["turns"] < 2 * TURNS - 1 else 1 - TURNS


@inline
def resumes_earlier_clock(stream: np.void, faults: np.void, before: float, time: float) -> bool:
    """Whether this step could also follow a row from which time stepped back, as when senders take turns."""
    for turn in range(int(min(faults["turns"], TURNS))):
        if before - stream["usual_step"] <= faults["left_at"][turn] < time:
            return True
    return False
