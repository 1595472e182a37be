"""The spike test, which rows must pass before they enter the filters."""

import numpy as np

from loftline.arrays import Records
from loftline.conditioning.state import MEMORY, MOST_HELD, WINDOW
from loftline.jit import inline, kernel

MIDDLE = WINDOW // 2

# A spike is this far from its window's median both in the signal's usual roughness (about one deviation of its noise)
# and in the window's own spread, which a sharp but real peak does not exceed.
SPIKE_ROUGHNESSES = 7.0
SPIKE_SPREADS = 2.5
# That test waits two rows, which would slow the answer to a fault. So a row this close to the line through the two
# before it goes on at once. With white noise, one row in a thousand lies further off.
ORDINARY_ROUGHNESSES = 8.0


@kernel
def screen(signals: Records, states: Records, stream: np.void) -> tuple[int, int, bool]:
    """After a row has joined the window: the range of places that have now passed, and whether a spike was dropped."""
    if stream["rows"] < WINDOW:
        stream["held"] = MOST_HELD
        return 0, 0, False
    first = end = WINDOW - 1 - int(min(max(stream["held"], 0), MOST_HELD))
    spike = _middle_is_spike(signals, states, stream) and first == MIDDLE
    if first == MIDDLE:
        first, end = MIDDLE + spike, MIDDLE + 1
    while end < WINDOW and is_ordinary(signals, states, end):
        end += 1
    stream["held"] = WINDOW - end
    return first, end, spike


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
def is_ordinary(signals: Records, states: Records, place: int) -> bool:
    """Whether the row at this place of the window is plainly no spike, whatever follows it."""
    for column in range(len(states)):
        window = states[column]["window"]
        bend = abs(window[place] - 2 * window[place - 1] + window[place - 2])
        # A signal that moves steadily may also turn straight round, as an actuator at its rate limit does.
        last, earlier = window[place - 1] - window[place - 2], window[place - 2] - window[place - 3]
        speed = max(min(last, earlier), min(-last, -earlier))
        bound = max(ORDINARY_ROUGHNESSES * states[column]["roughness"], SPIKE_SPREADS * speed)
        if bend > bound and not _is_command(signals[column], window[place]):
            return False
    return True


@inline
def _is_command(signal: np.void, value: float) -> bool:
    """A command is no measurement: however brief, it moved its actuator."""
    return bool(signal["lag"] + signal["delay"] + signal["rate_limit"] > 0 and signal["low"] <= value <= signal["high"])
