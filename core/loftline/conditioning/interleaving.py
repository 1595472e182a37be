"""Senders that share a stream row by row, on one clock: each row is then far from the last, and near an earlier one."""

import numpy as np

from loftline.arrays import Records
from loftline.conditioning.state import MEMORY, WINDOW
from loftline.jit import kernel

# The mean jump from the last row, over the mean distance to the nearest of the last three. White noise gives 2.3.
ZIGZAG = 5.0
LEAST_ROWS = 32  # over fewer, noise can reach that
LEAST_JUMP = 0.005  # of a control's range, each row: more than an answer to vibration
DISTRUSTED_ROWS = 256  # after the last sign of it, since two flights that cross hide it for a while


@kernel
def watch_interleaving(signals: Records, states: Records, sensors: Records, faults: np.void) -> None:
    """After a row has joined a full window. Vibration can make a gyro zigzag, so a control must do so too."""
    faults["compared"] = min(faults["compared"] + 1, MEMORY)
    gyro = control = False
    for column in range(len(states)):
        signal, sensor, window = signals[column], sensors[column], states[column]["window"]
        newest = window[WINDOW - 1]
        jump = abs(newest - window[WINDOW - 2])
        nearest = min(jump, abs(newest - window[WINDOW - 3]), abs(newest - window[WINDOW - 4]))
        sensor["jump"] += (jump - sensor["jump"]) / faults["compared"]
        sensor["nearest"] += (nearest - sensor["nearest"]) / faults["compared"]
        if sensor["jump"] > ZIGZAG * sensor["nearest"]:
            gyro |= signal["rails"] != 0
            control |= signal["control"] != 0 and sensor["jump"] > LEAST_JUMP * (signal["high"] - signal["low"])
    if gyro and control and faults["compared"] >= LEAST_ROWS:
        faults["interleaved"] = DISTRUSTED_ROWS
    else:
        faults["interleaved"] = max(faults["interleaved"] - 1, 0.0)
