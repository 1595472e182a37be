"""What the conditioning kernels read and keep. A signal is a column of x or of y, in that order."""

import math

import numpy as np

from loftline.arrays import Records
from loftline.conditioning.actuators import PAST, known_lag, slew_time
from loftline.conditioning.drops import CAUSES
from loftline.conditioning.pace import longest_step
from loftline.spec import Spec

WINDOW = 5  # rows that the spike test sees: its median ignores up to two wild ones
MOST_HELD = WINDOW // 2
MEMORY = 64.0  # rows in the running means of step and roughness
TURNS = 8  # steps back that a stream remembers, and so the senders that it can tell apart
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
WIDE_CUTOFFS = SAMPLES_A_PERIOD / 4  # the corner of a `wide` low-pass: half the Nyquist frequency of pooled samples
LONGEST_POOLED = 2 / 3  # of the samples' spacing: `pool` rounds to the nearest row, so a longer step stands alone
# Below this share of its range's top, dynamic pressure turns sensor noise into huge coefficients.
LEAST_PRESSURE = 0.01
# s. The filters may skip this much and go on. After more, they would blend flight conditions that lie far apart.
LONGEST_DROPOUT = 0.25
# One row of each burst is kept. To follow the motion, those must come at twice the cut-off, or else at these rates.
BURST_RATE_HZ, UNFILTERED_BURST_RATE_HZ = 20.0, 10.0


def _floats(*names: str) -> list[tuple[str, str]]:
    return [(name, "f8") for name in names]


SETTINGS = np.dtype(
    [
        *_floats("lowpass", "highpass"),  # rad/s; 0 for none
        *_floats("settling", "spacing", "longest_filtered", "least_pressure"),
        *_floats("actuator_settling", "filter_settling", "longest_delay"),  # s
        *_floats("missing_rows", "forgetting"),  # see SIGNAL_FAULTS
        *_floats("longest_step", "longest_burst"),  # s between rows, and between bursts, that can be learnt from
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
SIGNAL = np.dtype(
    [
        *_floats("lag", "delay", "rate_limit", "low", "high"),
        ("control", "i8"),
        ("differentiate", "i8"),
        ("rails", "i8"),  # a measurement whose derivative is taken, by `differentiate` or by the rigid body
    ]
)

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

# What is known of a stream's faults. All zeros is a sound stream.
STREAM_FAULTS = np.dtype(
    [
        ("dropped", "f8", (len(CAUSES),)),  # rows, since they were last collected
        *_floats("cause"),  # of the last disturbance
        *_floats("repeats"),  # rows dropped since the clock last moved
        *_floats("unbroken_since"),  # the time of the first row after the last gap
        *_floats("arrived", "last_step", "run"),  # of rows as they come: the time, step, and seconds since a pause
        *_floats("bursts", "period", "since_burst", "burst"),  # in a row, their least period, rows since, half a period
        *_floats("turns"),  # steps back so far, less whole rounds of TURNS after the first,
        ("left_at", "f8", (TURNS,)),  # and the times from which the latest were taken
        *_floats("shared"),  # 1 once time has stepped back to one of those
        *_floats("compared", "interleaved"),  # rows in the means of `jump`, and rows still to be distrusted
        *_floats("omitted"),  # seconds just lost to a dropout or a rail
        *_floats("blind", "settling"),  # seconds until the actuators, and then the low-pass, can be trusted again
    ]
)
SIGNAL_FAULTS = np.dtype(
    [
        *_floats("command"),  # in the newest row
        *_floats("missing", "unsettled"),  # rows, and then seconds, for which a value that was not measured counts
        *_floats("jump", "nearest"),  # mean distances to the last row, and to the nearest of the last three
        *_floats("quantum", "move"),  # the smallest move so far, and the last
        *_floats("speed", "repeats"),  # the move a row on the way to the present value, and the rows that repeat it
        ("reach", "f8", (2,)),  # recent extremes of minus the signal and of the signal
        ("rail", "f8", (2,)),  # likewise; 0 while none is known
    ]
)


def signal_table(spec: Spec) -> Records:
    inputs = [
        (known_lag(entry), entry.delay, entry.rate_limit or 0, entry.low, entry.high, entry.control, False, False)
        for entry in spec.inputs
    ]
    outputs = [
        (0, 0, 0, 0, 0, False, entry.differentiate, entry.differentiate or entry.name in spec.gyro_outputs)
        for entry in spec.outputs
    ]
    return np.array([*inputs, *outputs], SIGNAL)


def settings_table(spec: Spec, wide: bool) -> Records:
    """One record."""
    table = np.zeros(1, SETTINGS)
    cutoff, highpass = spec.conditioning.cutoff_hz, spec.conditioning.highpass_hz
    corner = (cutoff or 0) * (WIDE_CUTOFFS if wide else 1)
    table["lowpass"], table["highpass"] = math.tau * corner, math.tau * (highpass or 0)
    table["differentiates"], table["despikes"] = spec.differentiates, spec.filtered
    table["stages"] = BAND_PASS_STAGES if highpass else 1
    table["actuator_settling"] = max(
        SETTLING_LAGS * known_lag(entry) + entry.delay + slew_time(entry) for entry in spec.inputs
    )
    if cutoff and spec.differentiates:
        table["filter_settling"] = table["stages"] * SETTLING_PERIODS / corner
    table["missing_rows"] = 1 + spec.differentiates + MOST_HELD * spec.filtered
    if cutoff:
        table["forgetting"] += 2 * table["stages"] * SETTLING_PERIODS / corner
    if highpass:
        table["forgetting"] += SETTLING_LAGS / table["highpass"]
    table["settling"] = table["actuator_settling"] + table["filter_settling"]
    table["longest_delay"] = max(entry.delay for entry in spec.inputs)
    # Lags alone set no bound here, or a search among short ones would be left with no rows.
    table["longest_step"] = longest_step(spec) if cutoff else math.inf
    burst_rate = min(2 * cutoff, BURST_RATE_HZ) if cutoff else UNFILTERED_BURST_RATE_HZ
    table["longest_burst"] = 1 / burst_rate if spec.differentiates else math.inf
    table["spacing"] = 1 / (SAMPLES_A_PERIOD * cutoff) if cutoff else 0
    table["longest_filtered"] = LONGEST_POOLED * table["spacing"] if wide else math.inf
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
