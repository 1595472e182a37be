"""What the conditioning kernels read and keep. A signal is a column of x or of y, in that order."""

import math

import numpy as np

from loftline.arrays import Records
from loftline.conditioning.actuators import PAST
from loftline.spec import Spec

WINDOW = 5  # rows that the spike test sees: its median ignores up to two wild ones
# With a high-pass, both filters run twice. One stage leaves an offset from a steady drift, and with the slow motion
# gone, so little signal is left that vibration beyond the cut-off matters more.
BAND_PASS_STAGES = 2

# A restart guesses that each actuator sits at its command. After this many lags, 2 % of the miss is left.
SETTLING_LAGS = 4.0
# It also starts the filter at one raw difference, which is far noisier than the filter's output.
# After this many periods of the cut-off, 0.1 % of that is left.
SETTLING_PERIODS = 1.5
# More samples than this in a period of the cut-off only repeat each other, and would make the learner's windows, which
# count samples, shorter than the filter's own memory.
SAMPLES_A_PERIOD = 16.0
# Below this share of its range's top, dynamic pressure turns sensor noise into huge coefficients.
LEAST_PRESSURE = 0.01


def _floats(*names: str) -> list[tuple[str, str]]:
    return [(name, "f8") for name in names]


SETTINGS = np.dtype(
    [
        *_floats("lowpass", "highpass"),  # rad/s; 0 for none
        *_floats("settling", "spacing", "least_pressure"),
        ("inertia", "f8", (3, 3)),
        ("reference", "f8", (3,)),  # area times length, by axis
        ("gyros", "i8", (3,)),  # signals
        ("thrust", "i8", (3,)),  # signals; -1 for none
        ("pressure", "i8"),  # signal; -1 with no rigid body
        ("stages", "i8"),
        ("differentiates", "i8"),
        ("despikes", "i8"),
    ]
)
SIGNAL = np.dtype([*_floats("lag", "delay", "low", "high"), ("differentiate", "i8")])

STREAM_STATE = np.dtype(
    [
        *_floats("newest", "usual_step", "rows"),  # the clock; rows counts from the last restart
        ("times", "f8", (WINDOW,)),
        *_floats("screened"),  # rows that have gone into each signal's roughness
        *_floats("held"),  # newest rows of the window that may yet prove to be spikes
        *_floats("kept", "first_kept", "last_kept"),  # rows past the spike test since the restart, and their times
        *_floats("trended", "anchored"),  # seconds averaged into the trend and into the anchor
        *_floats("pooled"),  # seconds in the sample that is being averaged
    ]
)
SIGNAL_STATE = np.dtype(
    [
        ("window", "f8", (WINDOW,)),
        *_floats("roughness"),
        *_floats("before", "now"),  # at the last two kept rows, after the lag
        *_floats("sample"),  # on its way through the filters
        ("past", "f8", (2, PAST)),  # of the dead time
        *((name, "f8", (BAND_PASS_STAGES,)) for name in ("level", "slope", "trend")),  # of the low-pass and high-pass
        *_floats("anchor", "pool"),
    ]
)


def signal_table(spec: Spec) -> Records:
    inputs = [(entry.lag, entry.delay, entry.low, entry.high, False) for entry in spec.inputs]
    return np.array([*inputs, *((0, 0, 0, 0, entry.differentiate) for entry in spec.outputs)], SIGNAL)


def settings_table(spec: Spec) -> Records:
    """One record."""
    table = np.zeros(1, SETTINGS)
    cutoff, highpass = spec.conditioning.cutoff_hz, spec.conditioning.highpass_hz
    table["lowpass"], table["highpass"] = math.tau * (cutoff or 0), math.tau * (highpass or 0)
    table["differentiates"], table["despikes"] = spec.differentiates, spec.filtered
    table["stages"] = BAND_PASS_STAGES if highpass else 1
    table["settling"] = max(SETTLING_LAGS * float(entry.lag) + entry.delay for entry in spec.inputs)
    if cutoff and spec.differentiates:
        table["settling"] += table["stages"] * SETTLING_PERIODS / cutoff
    table["spacing"] = 1 / (SAMPLES_A_PERIOD * cutoff) if cutoff else 0
    table["pressure"] = -1
    if body := spec.rigid_body:
        column = spec.input_names.index
        table["pressure"] = column(body.dynamic_pressure)
        table["least_pressure"] = LEAST_PRESSURE * spec.inputs[column(body.dynamic_pressure)].high
        table["inertia"], table["reference"] = body.inertia, body.reference
        table["gyros"] = [len(spec.inputs) + spec.output_names.index(name) for name in body.outputs]
        table["thrust"] = [
            column(body.thrust_moments[name]) if name in body.thrust_moments else -1 for name in body.outputs
        ]
    return table
