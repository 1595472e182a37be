"""One stream's way from raw rows to samples: limits, screening, lag, differences, rigid body, filters."""

from collections.abc import Mapping

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Floats, Records
from loftline.conditioning.actuators import actuator_table, as_times, limited
from loftline.conditioning.clock import drop, is_gap, restart, resumes_earlier_clock, tick
from loftline.conditioning.drops import CAUSES, GAP, INTERLEAVED, LOW_PRESSURE, OVERFLOW, RAIL, SPIKE, STEP_BACK
from loftline.conditioning.filters import high_pass, low_pass, pool, sample_step, to_coefficients
from loftline.conditioning.interleaving import watch_interleaving
from loftline.conditioning.rails import CLEAR, FOUND, watch_rail
from loftline.conditioning.screening import is_ordinary, screen
from loftline.conditioning.state import (
    LONGEST_DROPOUT,
    MOST_HELD,
    SIGNAL_FAULTS,
    SIGNAL_STATE,
    STREAM_FAULTS,
    STREAM_STATE,
    TURNS,
    WINDOW,
    settings_table,
    signal_table,
)
from loftline.jit import kernel
from loftline.saved import copy_arrays, require
from loftline.spec import Spec


class Conditioner:
    """One stream's filters. What comes out does not depend on how the rows are split into calls."""

    def __init__(self, spec: Spec, wide: bool = False) -> None:
        """A `wide` low-pass only keeps pooling from aliasing. It leaves the band to the learner's noise model."""
        self._actuators = actuator_table(spec)
        self._signals, self._settings = signal_table(spec), settings_table(spec, wide)
        self._states, self._stream = np.zeros(len(self._signals), SIGNAL_STATE), np.zeros(1, STREAM_STATE)
        self._sensors, self._faults = np.zeros(len(self._signals), SIGNAL_FAULTS), np.zeros(1, STREAM_FAULTS)
        self._dropped = self._faults["dropped"][0]
        self.needs_time = spec.needs_time
        self.active = self.needs_time or any(entry.limits for entry in spec.inputs)

    def process(self, x: Floats, y: Floats, t: Floats | None) -> tuple[Floats, Floats, Floats | None]:
        """Condition checked rows into new arrays. Spoilt rows are left out; up to two may wait for the next call."""
        if not self.active:
            return x, y, t
        if not self.needs_time:
            return np.clip(x, self._actuators["least"], self._actuators["most"]), y, t
        x, y, t = _after_room(x), _after_room(y), _after_room(as_times(t, len(x), needed=True))
        tables, state = (self._actuators, self._signals, self._settings), (self._states, self._stream)
        count = _condition(*tables, *state, self._sensors, self._faults, x, y, t)
        return x[:count], y[:count], t[:count]

    @property
    def step(self) -> float:
        """The usual seconds between raw rows, or 0 if that is not known."""
        return float(self._stream["usual_step"][0])

    def take_dropped(self) -> dict[str, int]:
        """The rows left out since the last call, by cause."""
        if not any(counts := self._dropped.tolist()):
            return {}
        self._dropped[:] = 0
        return {cause: int(count) for cause, count in zip(CAUSES, counts, strict=True) if count}

    def arrays(self) -> dict[str, Floats]:
        return {name: view.copy() for name, view in self._views().items()}

    def restore(self, arrays: Mapping[str, Floats]) -> None:
        copy_arrays(arrays, self._views())
        faults = self._faults[0]
        require(0 <= faults["cause"] < len(CAUSES) and 0 <= faults["turns"] < 2 * TURNS, "faults")  # they index arrays
        # These become the model's counts of dropped rows.
        require(0 <= self._stream[0]["held"] <= WINDOW and all(0 <= n < 2**53 for n in faults["dropped"]), "stream")

    def _views(self) -> dict[str, Floats]:
        state = {"signals": self._states, "stream": self._stream, "sensors": self._sensors, "faults": self._faults}
        return {name: records.view(np.float64) for name, records in state.items()}


@kernel
def _condition(
    actuators: Records,
    signals: Records,
    settings: Records,
    states: Records,
    streams: Records,
    sensors: Records,
    stream_faults: Records,
    x: Floats,
    y: Floats,
    t: Floats,
) -> int:
    """Overwrite the first rows of x, y and t with the samples, and count them. The raw rows start at MOST_HELD."""
    stream, faults, inputs, count = streams[0], stream_faults[0], len(actuators), 0
    for row in range(MOST_HELD, len(t)):
        before = stream["newest"]
        spanned = tick(settings[0], stream, faults, t[row])
        if spanned == 0:
            continue
        _push(stream["times"], t[row])
        for column in range(len(states)):
            raw = limited(actuators[column], x[row, column]) if column < inputs else y[row, column - inputs]
            if raw != raw:  # not measured: the last value stands in, until the filters have forgotten it
                raw, sensors[column]["missing"] = states[column]["window"][WINDOW - 1], settings[0]["missing_rows"]
                sensors[column]["unsettled"] = settings[0]["forgetting"]
            _push(states[column]["window"], _bridged(signals[column], sensors[column], raw, spanned))
        if _sender_changed(signals, states, stream, faults, before):
            stream["rows"] -= 1  # this row is not lost: it is the first of the new run
            restart(stream, faults, STEP_BACK)
            stream["rows"], faults["unbroken_since"] = 1, t[row]
        if settings[0]["differentiates"] and stream["rows"] >= WINDOW:
            watch_interleaving(signals, states, sensors, faults)
        first, end = WINDOW - 1, WINDOW
        if settings[0]["despikes"]:
            first, end, spike = screen(signals, states, stream)
            if spike or stream["rows"] <= MOST_HELD:
                drop(faults, SPIKE if spike else faults["cause"])
        for place in range(first, end):
            step = stream["times"][place] - stream["last_kept"]
            if stream["rows"] == 0 or not _filter_row(signals, settings[0], states, stream, sensors, faults, place):
                drop(faults, faults["cause"])
            elif pool(states, stream, settings[0]["spacing"], step):
                for column in range(inputs):
                    x[count, column] = states[column]["sample"]
                for column in range(inputs, len(states)):
                    y[count, column - inputs] = (
                        np.nan if _is_missing(settings[0], sensors, column) else states[column]["sample"]
                    )
                t[count] = stream["last_kept"]
                count += 1
        for sensor in sensors[inputs:]:
            if sensor["missing"] > 0:
                sensor["missing"] -= 1
            else:
                sensor["unsettled"] = max(sensor["unsettled"] - stream["usual_step"], 0.0)
    return count


@kernel
def _is_missing(settings: np.void, sensors: Records, column: int) -> bool:
    """Each moment coefficient needs all three gyros."""
    missing, gyro, any_gyro = sensors[column]["missing"] + sensors[column]["unsettled"] > 0, False, False
    for other in settings["gyros"][: 3 * (settings["pressure"] >= 0)]:
        gyro |= other == column
        any_gyro |= sensors[other]["missing"] + sensors[other]["unsettled"] > 0
    return bool(missing or (gyro and any_gyro))


@kernel
def _sender_changed(signals: Records, states: Records, stream: np.void, faults: np.void, before: float) -> bool:
    """Whether the newest row takes up a clock that time had stepped back from. A second flight passes it smoothly."""
    if stream["rows"] == 1 or not resumes_earlier_clock(stream, faults, before, stream["newest"]):
        return False
    return bool(faults["shared"] or stream["rows"] < WINDOW or not is_ordinary(signals, states, WINDOW - 1))


@kernel
def _bridged(signal: np.void, sensor: np.void, value: float, rows: float) -> float:
    """For a command whose step stands for several rows, their mean if the unseen ones lay on a line."""
    earlier, sensor["command"] = sensor["command"], value
    if rows > 1 and signal["lag"] + signal["rate_limit"] > 0:
        return float(value + (earlier - value) * (rows - 1) / (2 * rows))
    return value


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
def _filter_row(
    signals: Records,
    settings: np.void,
    states: Records,
    stream: np.void,
    sensors: Records,
    faults: np.void,
    place: int,
) -> bool:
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
    fault = -1
    if settings["pressure"] >= 0:
        pressure = states[settings["pressure"]]
        if min(pressure["before"], pressure["now"]) < settings["least_pressure"]:
            fault = LOW_PRESSURE
        to_coefficients(settings, states, step)
    for column in range(len(states)):
        if fault < 0 and not abs(states[column]["sample"]) <= MAX_MAGNITUDE:
            fault = OVERFLOW
    if fault >= 0:
        for column in range(len(states)):
            states[column]["sample"] = 0.0
        restart(stream, faults, fault)
        return False
    # The filters are linear and the same for every signal, so a relation survives any step that they all skip.
    if _is_spoilt(signals, settings, states, stream, sensors, faults, step):
        return False
    stale, faults["omitted"] = faults["omitted"] > LONGEST_DROPOUT, 0.0
    faults["settling"] = settings["filter_settling"] if stale else max(faults["settling"] - step, 0.0)
    if settings["lowpass"] > 0:
        idle = stream["usual_step"] > settings["longest_filtered"]
        for stage in range(settings["stages"]):
            low_pass(states, stage, settings["lowpass"], step, stale or idle or stream["kept"] == 2)
    if time - stream["first_kept"] < settings["settling"] or faults["settling"] > 0:
        return False
    if settings["highpass"] > 0:
        high_pass(states, stream, settings["highpass"], step)
    return True


@kernel
def _is_spoilt(
    signals: Records,
    settings: np.void,
    states: Records,
    stream: np.void,
    sensors: Records,
    faults: np.void,
    step: float,
) -> bool:
    """Whether this step spans a dropout, follows one too closely, joins two senders' rows, or touches a rail."""
    blind, faults["blind"], spoilt = faults["blind"] > 0, max(faults["blind"] - step, 0.0), False
    if stream["rows"] > 2 and is_gap(stream, step):
        # The commands in it were guessed. What that leaves in a position is small once as long again has been seen.
        faults["blind"] = min(step + settings["longest_delay"], settings["actuator_settling"])
        spoilt, faults["cause"] = True, GAP
    if faults["interleaved"] > 0:
        spoilt, faults["cause"], faults["blind"] = True, INTERLEAVED, settings["actuator_settling"]
    for column in range(len(states)):
        if signals[column]["rails"] and sensors[column]["missing"] == 0:
            state = states[column]
            verdict = watch_rail(sensors[column], state["before"], state["now"], step, stream["kept"] == 2)
            if verdict != CLEAR:
                spoilt, faults["cause"] = True, RAIL
            if verdict == FOUND:
                faults["omitted"] += LONGEST_DROPOUT  # false steps are in the low-pass, so it must start again
    if spoilt:
        faults["omitted"] += step + LONGEST_DROPOUT * (stream["kept"] == 2)  # it has yet to start at all
    return bool(spoilt or blind)
