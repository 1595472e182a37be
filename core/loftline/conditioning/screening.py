"""Which rows may enter the filters: not repeats, not spikes, and nothing across a gap."""

import numpy as np

from loftline.arrays import Records
from loftline.conditioning.state import WINDOW
from loftline.jit import inline, kernel

MIDDLE = MOST_HELD = WINDOW // 2

GAP_STEPS = 5.0  # a gap is this many usual steps,
SHORTEST_GAP = 0.025  # and at least this many seconds: no airframe does much unseen in less
REPEAT_STEPS = 1e-3  # a step this short, in usual steps, is a repeated time with rounding on it
SHORTEST_STEP = 1e-9  # s
MEMORY = 64.0  # rows in the running means of step and roughness

# A spike is this far from its window's median both in the signal's usual roughness (about one deviation of its noise)
# and in the window's own spread, which a sharp but real peak does not exceed.
SPIKE_ROUGHNESSES = 7.0
SPIKE_SPREADS = 2.5
# That test waits two rows, which would slow the answer to a fault. So a row this close to the line through the two
# before it goes on at once. With white noise, one row in a thousand lies further off.
ORDINARY_ROUGHNESSES = 8.0


@inline
def restart(stream: np.void) -> None:
    stream["rows"] = stream["kept"] = stream["usual_step"] = stream["trended"] = stream["pooled"] = 0.0


@inline
def tick(stream: np.void, time: float) -> bool:
    """Move the clock on, restarting after a gap or a step back. False for a repeated time."""
    step, usual = time - stream["newest"], stream["usual_step"]
    if stream["rows"] > 0:
        after_gap = step > max(GAP_STEPS * usual, SHORTEST_GAP) and stream["rows"] > 1
        # The first step has nothing to be compared with until the second comes.
        began_with_gap = usual > max(GAP_STEPS * step, SHORTEST_GAP) and stream["rows"] == 2 and step > SHORTEST_STEP
        if step < -SHORTEST_STEP or after_gap or began_with_gap:
            restart(stream)
        elif step <= max(REPEAT_STEPS * usual, SHORTEST_STEP):
            return False
        else:
            stream["usual_step"] += (step - usual) / min(stream["rows"], MEMORY)
    stream["newest"] = time
    stream["rows"] += 1
    return True


@kernel
def screen(signals: Records, states: Records, stream: np.void) -> tuple[int, int]:
    """After a row has joined the window: the range of places whose rows have now passed the spike test."""
    if stream["rows"] < WINDOW:
        stream["held"] = MOST_HELD
        return 0, 0
    first = end = WINDOW - 1 - int(min(max(stream["held"], 0), MOST_HELD))
    spike = _middle_is_spike(signals, states, stream)
    if first == MIDDLE:
        first, end = MIDDLE + spike, MIDDLE + 1
    while end < WINDOW and _is_ordinary(signals, states, end):
        end += 1
    stream["held"] = WINDOW - end
    return first, end


@inline
def _median(a: float, b: float, c: float, d: float, e: float) -> float:
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(low, high), min(max(low, high), e))


@kernel
def _middle_is_spike(signals: Records, states: Records, stream: np.void) -> bool:
    """Whether any signal is wild in the middle row of a full window."""
    stream["screened"] = min(stream["screened"] + 1, MEMORY)
    found = False
    for column in range(len(states)):
        signal, state = signals[column], states[column]
        window = state["window"]
        a, b, c, d, e = window[0], window[1], window[2], window[3], window[4]
        mid = _median(a, b, c, d, e)
        spread = _median(abs(a - mid), abs(b - mid), abs(c - mid), abs(d - mid), abs(e - mid))
        bound = max(SPIKE_ROUGHNESSES * state["roughness"], SPIKE_SPREADS * spread)
        found |= abs(c - mid) > bound and not _is_command(signal, c)
        # Capped, so that one spike cannot hide the next.
        state["roughness"] += (min(abs(c - (b + d) / 2), bound) - state["roughness"]) / stream["screened"]
    return found


@kernel
def _is_ordinary(signals: Records, states: Records, place: int) -> bool:
    """Whether the row at this place of the window is plainly no spike, whatever follows it."""
    for column in range(len(states)):
        window = states[column]["window"]
        bend = abs(window[place] - 2 * window[place - 1] + window[place - 2])
        # A signal that moves steadily may also turn straight round, as an actuator at its rate limit does.
        last, earlier = window[place - 1] - window[place - 2], window[place - 2] - window[place - 3]
        speed = max(min(last, earlier), min(-last, -earlier))
        if bend > max(ORDINARY_ROUGHNESSES * states[column]["roughness"], SPIKE_SPREADS * speed) and not _is_command(
            signals[column], window[place]
        ):
            return False
    return True


@inline
def _is_command(signal: np.void, value: float) -> bool:
    """A command is no measurement: however brief, it moved its actuator."""
    return bool(signal["lag"] + signal["delay"] > 0 and signal["low"] <= value <= signal["high"])
