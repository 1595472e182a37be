"""One stream's way from raw rows to samples: limits, screening, lag, differences, rigid body, filters."""

from collections.abc import Mapping

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Floats, Records
from loftline.conditioning.actuators import actuator_table, as_times, limited
from loftline.conditioning.filters import high_pass, low_pass, pool, sample_step, to_coefficients
from loftline.conditioning.screening import MOST_HELD, restart, screen, tick
from loftline.conditioning.state import SIGNAL_STATE, STREAM_STATE, WINDOW, settings_table, signal_table
from loftline.jit import kernel
from loftline.saved import copy_arrays
from loftline.spec import Spec

RISE_PERIODS = 0.5  # of the cut-off, for one stage of the low-pass to come within a few per cent of a step


def rise_time(spec: Spec) -> float:
    """Seconds over which the low-pass spreads a step."""
    cutoff = spec.conditioning.cutoff_hz
    return float(settings_table(spec)["stages"][0] * RISE_PERIODS / cutoff) if cutoff else 0.0


class Conditioner:
    """One stream's filters. What comes out does not depend on how the rows are split into calls."""

    def __init__(self, spec: Spec) -> None:
        self._actuators = actuator_table(spec)
        self._signals, self._settings = signal_table(spec), settings_table(spec)
        self._states, self._stream = np.zeros(len(self._signals), SIGNAL_STATE), np.zeros(1, STREAM_STATE)
        self.needs_time = spec.needs_time
        self.active = self.needs_time or any(entry.limits for entry in spec.inputs)

    def process(self, x: Floats, y: Floats, t: Floats | None) -> tuple[Floats, Floats, Floats | None]:
        """Condition checked rows into new arrays. Spoilt rows are left out; up to two may wait for the next call."""
        if not self.active:
            return x, y, t
        if not self.needs_time:
            return np.clip(x, self._actuators["least"], self._actuators["most"]), y, t
        x, y, t = _after_room(x), _after_room(y), _after_room(as_times(t, len(x), needed=True))
        count = _condition(self._actuators, self._signals, self._settings, self._states, self._stream, x, y, t)
        return x[:count], y[:count], t[:count]

    def arrays(self) -> dict[str, Floats]:
        return {name: view.copy() for name, view in self._views().items()}

    def restore(self, arrays: Mapping[str, Floats]) -> None:
        copy_arrays(arrays, self._views())

    def _views(self) -> dict[str, Floats]:
        return {"signals": self._states.view(np.float64), "stream": self._stream.view(np.float64)}


@kernel
def _condition(
    actuators: Records,
    signals: Records,
    settings: Records,
    states: Records,
    streams: Records,
    x: Floats,
    y: Floats,
    t: Floats,
) -> int:
    """Overwrite the first rows of x, y and t with the samples, and count them. The raw rows start at MOST_HELD."""
    stream, inputs, count = streams[0], len(actuators), 0
    for row in range(MOST_HELD, len(t)):
        if not tick(stream, t[row]):
            continue
        _push(stream["times"], t[row])
        for column in range(len(states)):
            raw = limited(actuators[column], x[row, column]) if column < inputs else y[row, column - inputs]
            _push(states[column]["window"], raw)
        first, end = screen(signals, states, stream) if settings[0]["despikes"] else (WINDOW - 1, WINDOW)
        for place in range(first, end):
            if stream["rows"] > 0 and _filter_row(signals, settings[0], states, stream, place):
                for column in range(inputs):
                    x[count, column] = states[column]["sample"]
                for column in range(inputs, len(states)):
                    y[count, column - inputs] = states[column]["sample"]
                t[count] = stream["last_kept"]
                count += 1
    return count


def _after_room(rows: Floats) -> Floats:
    """A copy, after room for the rows that the last call held back."""
    copy = np.empty((MOST_HELD + len(rows), *rows.shape[1:]))
    copy[MOST_HELD:] = rows
    return copy


@kernel
def _push(window: Floats, value: float) -> None:
    for place in range(WINDOW - 1):
        window[place] = window[place + 1]
    window[WINDOW - 1] = value


@kernel
def _filter_row(signals: Records, settings: np.void, states: Records, stream: np.void, place: int) -> bool:
    """Take in the row at this place of the window. True if each signal's `sample` is then fit to learn from."""
    time = stream["times"][place]
    step, stream["last_kept"] = time - stream["last_kept"], time
    stream["kept"] += 1
    for column in range(len(states)):
        state = states[column]
        state["before"] = state["now"]
        state["now"] = state["sample"] = state["window"][place]
    if stream["kept"] == 1:
        stream["first_kept"] = time
        return False
    sample_step(signals, states, stream, step, settings["differentiates"] != 0)
    usable = True
    if settings["pressure"] >= 0:
        pressure = states[settings["pressure"]]
        usable = min(pressure["before"], pressure["now"]) >= settings["least_pressure"]
        to_coefficients(settings, states, step)
    for column in range(len(states)):
        usable &= abs(states[column]["sample"]) <= MAX_MAGNITUDE
    if not usable:
        for column in range(len(states)):
            states[column]["sample"] = 0.0
        restart(stream)
        return False
    if settings["lowpass"] > 0:
        for stage in range(settings["stages"]):
            low_pass(states, stage, settings["lowpass"], step, stream["kept"] == 2)
    if time - stream["first_kept"] < settings["settling"]:
        return False
    if settings["highpass"] > 0:
        high_pass(states, stream, settings["highpass"], step)
    return pool(states, stream, settings["spacing"], step)
