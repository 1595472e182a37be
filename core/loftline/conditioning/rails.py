"""A sensor at the end of its range: a moving signal stops dead at its extreme, and its derivative is then false."""

import numpy as np

from loftline.conditioning.actuators import approach
from loftline.jit import kernel

CLEAR, AT_RAIL, FOUND = range(3)

EXTREME_MEMORY_S = 10.0  # longer than a manoeuvre; after that, a wild value must not go on hiding the rail
LEAST_REPEATS = 2  # a logger that outruns its sensor repeats a reading once
# A signal that moves by n quanta a row repeats itself about one time in n. A rail is a run this unlikely,
ODDS = 1e3
LEAST_QUANTA = 4.0  # after a faster approach than a rounded peak or a flickering last bit has
SUSPECT_QUANTA = 10.0  # after so fast a one, even the first repeat is left out, as a false step would pass for a fault


@kernel
def watch_rail(sensor: np.void, before: float, now: float, step: float, first: bool) -> int:
    """Judge the step from `before` to `now`. FOUND means that the steps just before it were at the rail too."""
    if first:
        sensor["move"] = sensor["speed"] = sensor["repeats"] = 0.0
        if sensor["quantum"] == 0:
            sensor["reach"][0], sensor["reach"][1] = -before, before
    move = abs(now - before)
    if move > 0:
        sensor["quantum"] = min(sensor["quantum"], move) if sensor["quantum"] else move
        # A slow sensor's held readings never move twice running.
        sensor["speed"], sensor["repeats"] = max(move, sensor["move"]) if sensor["move"] else 0.0, 0.0
    else:
        sensor["repeats"] += 1
    sensor["move"] = move
    quanta = sensor["speed"] / sensor["quantum"] if sensor["speed"] else 0.0
    stopped = sensor["repeats"] >= LEAST_REPEATS and quanta > max(LEAST_QUANTA, ODDS ** (1 / sensor["repeats"]))
    verdict = CLEAR
    for side in range(2):
        outward, rail = 2 * side - 1, sensor["rail"][side]
        if rail > 0 and (outward * now == rail or outward * before == rail):
            verdict = max(verdict, AT_RAIL)
        elif stopped and outward * now > 0 and outward * now >= sensor["reach"][side]:
            sensor["rail"][side], verdict = outward * now, FOUND
        elif sensor["repeats"] > 0 and quanta > SUSPECT_QUANTA and outward * now >= max(sensor["reach"][side], 1e-300):
            verdict = max(verdict, AT_RAIL)
        if outward * now > sensor["rail"][side]:
            sensor["rail"][side] = 0.0
        beyond = outward * now - sensor["reach"][side]
        sensor["reach"][side] = outward * now - min(beyond, 0.0) * (1 - approach(EXTREME_MEMORY_S, step))
    return verdict
