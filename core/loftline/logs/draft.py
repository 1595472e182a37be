"""A first spec for a log, from the names and ranges of its channels."""

import json
import keyword
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from loftline.logs.channels import Channel, LogError, find_channel, loose, matching
from loftline.logs.survey import Summary, Survey
from loftline.spec import limits

# Patterns for loose names, best first. Of each list, only the first that finds a moving channel is used.
_OWN = r"(?:\w+_)?"
_CONTROLS = (
    r"actuator_(motors|servos)(_0)?_control_\d+",
    r"actuator_outputs_0_output_\d+|actuator_outputs_output_\d+",
    r"actuator_outputs_\d_output_\d+",
    r"rcou_ch?\d+",
    _OWN + r"((m|u|motor|servo|pwm)_?\d+|u|d[ear]|dh|delta_?\w+|(elevator|elevon|aileron|rudder|throttle|flap)\w*)",
)
_STATES = (_OWN + r"(alpha|aoa|beta|mach|airspeed|[pqr]hat)(_deg|_rad)?",)
_COEFFICIENTS = (_OWN + r"c_?[lmnxyzd]",)
_ACCELERATIONS = (r"ang_acc\w*_[xyz]|[pqr]_?dot",)
_GYROS = (
    r"vehicle_angular_velocity_xyz_\d",
    r"sensor_combined_gyro_rad_\d",
    r"imu(_0)?_gyr[xyz]",
    _OWN + r"(gyro?|ang_vel)_?[xyz012]",
    r"[pqr]",
)
_COUNTERS = r"(\w+_)?(index|id|row|sample|seq|unnamed.*)"
MOST_GUESSED_INPUTS = 16  # a longer draft is harder to prune than to write
MOST_JOINT_INPUTS = 3  # up to this many share one spline
CUTOFF_HZ = 15.0  # above an airframe's response, and below its vibration
CUTOFF_SHARE = 0.1  # of the logging rate, where that is lower
HIGHPASS_HZ = 0.5  # above a drift in trim, and below a manoeuvre
LEAST_BAND = 4  # cut-off over high-pass; a narrower band would leave too little signal
PREFIX_ROOM = 8  # characters, for the `x12_` that makes a name legal or unique


@dataclass(frozen=True)
class Draft:
    text: str
    channels: dict[str, str]  # for --map, where a name cannot find its channel alone


def draft_spec(survey: Survey, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> Draft:
    moving = [summary for summary in survey.summaries if summary.usual[0] < summary.usual[1]]
    # Channels can share a spec if all have a clock, or else the same length.
    longest = max(summary.rows for summary in survey.summaries)
    moving = [s for s in moving if s.rate] or [s for s in moving if s.rows == longest]
    ins, outs = _named(survey, inputs, "--input"), _named(survey, outputs, "--output")
    timed = [summary for summary in moving if summary.rate and summary not in ins]
    outs = outs or _first(moving, _COEFFICIENTS) or _first(timed, _ACCELERATIONS) or _first(timed, _GYROS)
    rest = [s for s in moving if s not in ins + outs and not re.fullmatch(_COUNTERS, loose(s.channel.name))]
    if not outs and rest:
        outs = [rest.pop()]
    controls = _first(ins or rest, _CONTROLS)
    gyros = _first([summary for summary in outs if summary.rate], _GYROS)
    measured = bool(gyros or _first([summary for summary in outs if summary.rate], _ACCELERATIONS))
    if not ins:
        states = [summary for summary in _first(rest, _STATES) if not summary.channel.group or not measured]
        known = [summary for summary in rest if summary in controls + states]
        ins = (known if known and (measured or len(rest) > MOST_GUESSED_INPUTS) else rest)[:MOST_GUESSED_INPUTS]
    if not ins or not outs:
        raise LogError("a spec needs two channels that move; pick them with --input CHANNEL and --output CHANNEL")
    names = _names(ins + outs)
    lines = ["[inputs]"]
    for summary in ins:
        keys = [f"range = [{', '.join(map(repr, _rounded_out(*summary.usual)))}]", *_unit(summary)]
        keys += ["control = true", *['lag = "auto"'] * measured] * (summary in controls)
        lines.append(f"{names[summary.channel]} = {{ {', '.join(keys)} }}")
    formula = _formula([names[summary.channel] for summary in ins], measured)
    lines += ["", "[outputs]"]
    for summary in outs:
        keys = [f'formula = "{formula}"', *_unit(summary), *["differentiate = true"] * (summary in gyros)]
        lines.append(f"{names[summary.channel]} = {{ {', '.join(keys)} }}")
    if measured:
        cutoff = min(CUTOFF_HZ, CUTOFF_SHARE * min(summary.rate or math.inf for summary in outs))
        lines += ["", "[conditioning]", f"cutoff_hz = {float(f'{cutoff:.2g}')}"]
        if cutoff > LEAST_BAND * HIGHPASS_HZ:
            lines.append(f"highpass_hz = {HIGHPASS_HZ}  # against drift in trim; remove it to use splines")
    mapped = {name: c.name for c, name in names.items() if matching(survey.channels, name) != [c]}
    return Draft("\n".join(lines) + "\n", mapped)


def _named(survey: Survey, names: Sequence[str], option: str) -> list[Summary]:
    by_channel = {summary.channel: summary for summary in survey.summaries}
    channels = [find_channel(survey.channels, name, f"{option} CHANNEL") for name in names]
    for channel in channels:
        if channel not in by_channel:
            raise LogError(f"{channel.name!r} is the time, or holds no numbers")
    return [by_channel[channel] for channel in dict.fromkeys(channels)]


def _first(summaries: list[Summary], patterns: Sequence[str]) -> list[Summary]:
    found = ([s for s in summaries if re.fullmatch(pattern, loose(s.channel.name))] for pattern in patterns)
    return next(filter(None, found), [])


def _names(summaries: list[Summary]) -> dict[Channel, str]:
    """Bare TOML keys that are also Python identifiers."""
    names: dict[Channel, str] = {}
    for summary in summaries:
        plain = unicodedata.normalize("NFKD", summary.channel.name).encode("ascii", "ignore").decode()
        name = re.sub(r"[\W_]+", "_", plain).strip("_")[: limits.MAX_NAME_LENGTH - PREFIX_ROOM]
        while not name.isidentifier() or keyword.iskeyword(name) or name in names.values():
            name = f"x{len(names)}_{name}".rstrip("_")
        names[summary.channel] = name
    return names


def _unit(summary: Summary) -> list[str]:
    return [f"unit = {json.dumps(summary.channel.unit, ensure_ascii=False)}"] if summary.channel.unit else []


def _formula(names: list[str], measured: bool) -> str:
    if measured:  # raw flight data is noisy, so it starts from a line
        return " + ".join(names)
    return f"s({', '.join(names)})" if len(names) <= MOST_JOINT_INPUTS else " + ".join(f"s({n})" for n in names)


def _rounded_out(low: float, high: float) -> tuple[float, float]:
    if low == high:
        low, high = low - max(1, abs(low)), high + max(1, abs(high))
    digits = 1 - math.floor(math.log10(high - low))
    scale = 10.0**digits
    return round(math.floor(low * scale) / scale, digits), round(math.ceil(high * scale) / scale, digits)
