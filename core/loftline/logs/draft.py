"""A first spec for a log, from the names and ranges of its channels."""

import json
import keyword
import math
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from loftline.logs import roles
from loftline.logs.channels import Channel, LogError, find_channel, matching
from loftline.logs.survey import Summary, Survey
from loftline.spec import Spec, limits, read_spec

MOST_GUESSED_INPUTS = 16  # a longer draft is harder to prune than to write
MOST_JOINT_INPUTS = 3  # up to this many share one spline
CUTOFF_HZ = 15.0  # above an airframe's response, and below its vibration
CUTOFF_SHARE = 0.1  # of the logging rate, where that is lower
MANOEUVRE_HZ = 2.0  # a slow log keeps this much, or up to a quarter of its rate
HIGHPASS_HZ = 0.5  # above a drift in trim, and below a manoeuvre
LEAST_BAND = 4  # cut-off over high-pass; a narrower band would leave too little signal
LEAST_PERIODS = 5  # of the high-pass in a flight; a shorter one has no time to drift
PREFIX_ROOM = 8  # characters, for the `x12_` that makes a name legal or unique
SAME_ORDER = 0.9999  # rank correlation above which one channel is another in other units
FLYING_SPEED = 8.0  # in any usual unit: a pitot tube that never read more was not on a wing


@dataclass(frozen=True)
class Draft:
    text: str

    @property
    def spec(self) -> Spec:
        return read_spec(tomllib.loads(self.text))


@dataclass
class _Plan:
    inputs: list[Summary]
    outputs: list[Summary]
    controls: list[Summary]
    gyros: list[Summary]  # the outputs that are differentiated
    measured: bool  # raw flight data, which is noisy and so starts from a line
    axes: dict[Summary, tuple[int, ...]] = field(default_factory=dict)  # of the inputs that act on only some
    symbols: dict[Summary, str] = field(default_factory=dict)  # the textbook's names for a wing's states


def draft_spec(survey: Survey, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> Draft:
    plan = _plan(survey, _named(survey, inputs, "--input"), _named(survey, outputs, "--output"))
    names = _Names(survey)
    ins = {summary: names.give(summary, plan.symbols.get(summary)) for summary in plan.inputs}
    lines = ["[inputs]"]
    for summary, name in ins.items():
        keys = [f"range = [{', '.join(map(repr, _rounded_out(*summary.usual)))}]", *_unit(summary)]
        if summary in plan.controls:
            keys.append("control = true")
            if plan.measured and not _first([summary], [roles.POSITIONS]):
                keys.append('lag = "auto"')
        lines.append(f"{name} = {{ {', '.join(keys)} }}")
    lines += ["", "[outputs]"]
    for summary in plan.outputs:
        axis = roles.body_axis(summary.channel)
        acting = [name for one, name in ins.items() if axis is None or axis in plan.axes.get(one, (axis,))]
        keys = [f'formula = "{_formula(acting, plan.measured)}"', *_unit(summary)]
        if summary in plan.gyros:
            keys.append("differentiate = true")
        name = names.give(summary, f"{ins[summary]}_dot" if summary in ins else None)
        lines.append(f"{name} = {{ {', '.join(keys)} }}")
    if plan.measured:
        rate = min(summary.rate or math.inf for summary in plan.outputs)
        cutoff = min(CUTOFF_HZ, max(CUTOFF_SHARE * rate, min(MANOEUVRE_HZ, rate / 4)))
        lines += ["", "[conditioning]", f"cutoff_hz = {float(f'{cutoff:.2g}')}"]
        if cutoff > LEAST_BAND * HIGHPASS_HZ and survey.flight_s * HIGHPASS_HZ > LEAST_PERIODS:
            lines.append(f"highpass_hz = {HIGHPASS_HZ}  # against drift in trim; remove it to use splines")
    if names.aliases:
        lines += ["", "[channels]", *names.aliases]
    return Draft("\n".join(lines) + "\n")


def _plan(survey: Survey, ins: list[Summary], outs: list[Summary]) -> _Plan:
    moving = [summary for summary in survey.summaries if summary.usual[0] < summary.usual[1]]
    # Channels can share a spec if all have a clock, or else the same length.
    longest = max(summary.rows for summary in survey.summaries)
    moving = [s for s in moving if s.rate] or [s for s in moving if s.rows == longest]
    outs = outs or _guess_outputs([summary for summary in moving if summary not in ins])
    rest = [s for s in moving if s not in outs and not _first([s], roles.COUNTERS)]
    timed = [summary for summary in outs if summary.rate]
    gyros = [summary for summary in timed if _first([summary], roles.GYROS)]
    measured = bool(gyros or _first(timed, roles.ACCELERATIONS) or any(roles.is_inertial(s.channel) for s in timed))
    if ins:
        return _Plan(ins, outs, [s for s in ins if _first([s], roles.CONTROLS)], gyros, measured)
    controls = _distinct(_first(rest, roles.CONTROLS))
    controls = [summary for summary in controls if len(np.unique(summary.probe)) > 2] or controls  # not switches
    alpha, beta, speed = _air_data(rest, measured)
    states = alpha + beta + speed + _distinct(_first(rest, roles.OTHER_STATES))
    plan = _Plan([], outs, controls, gyros, measured)
    if measured and (states or _first(controls, roles.WING_CONTROLS)):  # a wing's rates damp it
        rates = _distinct(gyros or _first(rest, roles.GYROS))
        axes = {rate: axis for rate in rates if (axis := roles.body_axis(rate.channel)) is not None}
        plan.axes = {rate: (1,) if axis == 1 else (0, 2) for rate, axis in axes.items()}
        plan.axes |= dict.fromkeys(alpha, (1,)) | dict.fromkeys(beta, (0, 2))
        plan.symbols = {rate: "pqr"[axis] for rate, axis in axes.items()}
        plan.symbols |= dict.fromkeys(alpha, "alpha") | dict.fromkeys(beta, "beta") | dict.fromkeys(speed, "airspeed")
        states += rates
    if not (controls and (measured or len(rest) > MOST_GUESSED_INPUTS)):
        if len(rest) > MOST_GUESSED_INPUTS or not rest:
            raise LogError("no channel that moves looks like a control; pick the inputs with --input CHANNEL")
        repeats = set(_first(rest, roles.CONTROLS)) - set(controls)
        states = [s for s in _distinct([s for s in rest if s not in repeats]) if s not in controls]
    chosen = controls[: max(MOST_GUESSED_INPUTS - len(states), MOST_GUESSED_INPUTS // 2)] + states
    plan.inputs = [summary for summary in chosen if summary.formula] + [s for s in moving if s in chosen]
    return plan


def _air_data(summaries: list[Summary], measured: bool) -> tuple[list[Summary], list[Summary], list[Summary]]:
    """The angle of attack, the sideslip and the airspeed: of each, one channel or none."""
    alpha, beta, speed = (_distinct(_first(summaries, each))[:1] for each in (roles.ALPHA, roles.BETA, roles.AIRSPEED))
    forward, side, down = (_first(summaries, each)[:1] for each in roles.BODY_VELOCITIES)
    if measured and forward and np.median(forward[0].probe) > FLYING_SPEED:
        alpha = alpha or [_flow_angle("alpha", one, forward[0]) for one in down if one.count == forward[0].count]
        beta = beta or [_flow_angle("beta", one, forward[0]) for one in side if one.count == forward[0].count]
    return alpha, beta, [summary for summary in speed if summary.high > FLYING_SPEED]


def _flow_angle(name: str, across: Summary, forward: Summary) -> Summary:
    """From body velocities, for a log that has no vanes. It is right in still air."""
    angles = np.arctan2(across.probe, forward.probe)[forward.probe > FLYING_SPEED]
    formula = f"atan2({_spelt(across.channel)}, {_spelt(forward.channel)})"
    return replace(
        across, channel=Channel(name, "rad"), usual=(angles.min().item(), angles.max().item()), formula=formula
    )


def _guess_outputs(moving: list[Summary]) -> list[Summary]:
    timed = [summary for summary in moving if summary.rate]
    gyros = _first(timed, roles.GYROS)
    # Among an autopilot's hundreds of fields, some are bound to be spelt like a coefficient.
    found = _first([s for s in moving if not (gyros and s.channel.group)], roles.COEFFICIENTS)
    found = found or _distinct(_first(timed, roles.ACCELERATIONS) or gyros)
    if not found and not _first(moving, ["z"]):  # beside a `z`, `y` is a position
        found = _first(moving, roles.NAMED_OUTPUTS)
    if not found:
        raise LogError("no channel that moves looks like a gyro or a coefficient; pick one with --output CHANNEL")
    return found[: limits.MAX_OUTPUTS]


def _named(survey: Survey, names: Sequence[str], option: str) -> list[Summary]:
    by_channel = {summary.channel: summary for summary in survey.summaries}
    channels = [find_channel(survey.channels, name, f"{option} CHANNEL") for name in names]
    for channel in channels:
        if channel not in by_channel:
            raise LogError(f"{channel.name!r} is the time, or holds no numbers")
    return [by_channel[channel] for channel in dict.fromkeys(channels)]


def _first(summaries: list[Summary], patterns: Sequence[str]) -> list[Summary]:
    found = roles.first_match((summary.channel for summary in summaries), patterns)
    return [summary for summary in summaries if summary.channel in found]


def _distinct(summaries: list[Summary]) -> list[Summary]:
    """One of each set of channels that rise and fall together, such as a surface in degrees, radians and per cent."""
    kept: dict[Summary, np.ndarray] = {}
    for summary in sorted(summaries[: limits.MAX_INPUTS], key=lambda one: one.unit in (None, "norm")):
        ordered = np.sort(summary.probe)
        ranks = (
            np.searchsorted(ordered, summary.probe) + np.searchsorted(ordered, summary.probe, "right") - len(ordered)
        )
        unit = ranks / (np.linalg.norm(ranks) or 1.0)
        if not any(other.count == summary.count and abs(unit @ own) > SAME_ORDER for other, own in kept.items()):
            kept[summary] = unit
    return [summary for summary in summaries if summary in kept]


class _Names:
    """Bare TOML keys that are also Python identifiers, and the `[channels]` lines of those that need one."""

    def __init__(self, survey: Survey) -> None:
        self._channels, self._taken = survey.channels, {"pi"}
        self.aliases: list[str] = []

    def give(self, summary: Summary, symbol: str | None) -> str:
        channel = summary.channel
        whole = channel.name.rpartition("/")[2] if channel.name.count("/") > 1 else channel.name
        name = (symbol or roles.plain(whole))[: limits.MAX_NAME_LENGTH - PREFIX_ROOM]
        # A name that some other channel bears exactly could not be told from that one in `[channels]`.
        others = {other.name for other in self._channels if other is not channel}
        while not name.isidentifier() or keyword.iskeyword(name) or name in self._taken | others:
            name = f"x{len(self._taken) - 1}_{name}".rstrip("_")
        self._taken.add(name)
        if summary.formula or matching(self._channels, name) != [channel]:
            self.aliases.append(f"{name} = {json.dumps(summary.formula or _spelt(channel), ensure_ascii=False)}")
        return name


def _spelt(channel: Channel) -> str:
    """As a formula names it."""
    words = re.sub(r"(?<=\w)\[(0|[1-9]\d*)\]", "", channel.name).split(".")
    return channel.name if all(map(_is_word, words)) else repr(channel.name)


def _is_word(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text) and text != "pi"


def _unit(summary: Summary) -> list[str]:
    return [f"unit = {json.dumps(summary.unit, ensure_ascii=False)}"] if summary.unit else []


def _formula(names: list[str], measured: bool) -> str:
    if measured:
        return " + ".join(names)
    return f"s({', '.join(names)})" if len(names) <= MOST_JOINT_INPUTS else " + ".join(f"s({n})" for n in names)


def _rounded_out(low: float, high: float) -> tuple[float, float]:
    if low == high:
        low, high = low - max(1, abs(low)), high + max(1, abs(high))
    digits = 1 - math.floor(math.log10(high - low))
    scale = 10.0**digits
    return round(math.floor(low * scale) / scale, digits), round(math.ceil(high * scale) / scale, digits)
