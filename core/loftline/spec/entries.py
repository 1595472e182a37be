"""The entries of a spec's `inputs` and `outputs`, checked and with their defaults filled in."""

import keyword
import math
import unicodedata
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from loftline.errors import SpecError, about
from loftline.spec import limits
from loftline.spec.formula import Formula, input_index, parse_formula
from loftline.spec.grid import (
    DEFAULT_CELLS,
    DEFAULT_DEGREE,
    check_knots,
    default_neutral,
    even_knots,
    resolve_continuity,
)
from loftline.spec.schema import Input, Output, Positive, Table

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=limits.MAX_LAG_S)]


class _InputEntry(Table, frozen=True):
    name: str
    range: tuple[float, float] | None = None
    knots: tuple[float, ...] | None = None
    cells: int | None = None
    degree: int = DEFAULT_DEGREE
    continuity: int | None = None
    control: bool = False
    neutral: float | None = None
    unit: str | None = None
    lag: _Seconds | Literal["auto"] = 0.0
    limits: tuple[float, float] | None = None
    delay: _Seconds = 0.0
    rate_limit: Positive | None = None
    instrument: bool = False
    command: str | None = None
    gain_limits: tuple[float, float] | None = None


def list_entries(section: dict[str, Any] | list[dict[str, Any]], kind: str, most: int) -> list[dict[str, Any]]:
    """Either way of writing a section, as a list of entries with different names."""
    if not 1 <= len(section) <= most:
        raise SpecError(f"the spec has {len(section)} {kind}s; it needs from 1 to {most}")
    entries = section if isinstance(section, list) else [_named(*item, kind) for item in section.items()]
    names = [entry.get("name") for entry in entries]
    for position, name in enumerate(names):
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= limits.MAX_NAME_LENGTH):
            raise SpecError(f"{kind} {position} needs a name of 1 to {limits.MAX_NAME_LENGTH} printable characters")
        if name in names[:position]:
            raise SpecError(f"two {kind}s are named {name!r}")
    return entries


def _named(name: str, entry: Any, kind: str) -> dict[str, Any]:
    if kind == "output" and isinstance(entry, str):
        entry = {"formula": entry}
    if not isinstance(entry, dict):
        example = '"s(alpha) + de"' if kind == "output" else "{ range = [0, 1] }"
        raise SpecError(f"{kind} {name!r} must be written like {name} = {example}")
    if entry.get("name", name) != name:
        raise SpecError(f"{kind} {name!r} is given a second name, {entry['name']!r}")
    return {**entry, "name": name}


def read_input(data: dict[str, Any]) -> Input:
    with about(f"input {data['name']!r}"):
        entry = _InputEntry.read(data)
        name = entry.name
        # Python's parser normalises identifiers, so a formula could not spell any other form.
        if not name.isidentifier() or keyword.iskeyword(name) or not unicodedata.is_normalized("NFKC", name):
            raise SpecError("a name is letters, digits and underscores, starts with no digit, and is no Python keyword")
        knots = _knots(entry)
        neutral = default_neutral(knots[0], knots[-1]) if entry.neutral is None else entry.neutral
        if not knots[0] <= neutral <= knots[-1]:
            raise SpecError(f"neutral is {neutral}; it must lie in the range {knots[0]} to {knots[-1]}")
        if entry.limits is not None:
            check_knots(entry.limits, "limits")
        _check_role(entry)
        return Input(
            name=name,
            knots=knots,
            degree=entry.degree,
            continuity=resolve_continuity(entry.degree, entry.continuity),
            neutral=neutral,
            control=entry.control,
            unit=entry.unit,
            lag=entry.lag,
            limits=entry.limits,
            delay=entry.delay,
            rate_limit=entry.rate_limit,
            instrument=entry.instrument,
            command=entry.command,
            gain_limits=entry.gain_limits,
        )


def _check_role(entry: _InputEntry) -> None:
    if entry.instrument and entry.control:
        raise SpecError("an instrument is no control; give the excitation a column of its own")
    for key in ("command", "gain_limits"):
        if getattr(entry, key) is not None and not entry.control:
            raise SpecError(f"{key} belongs to a control; add control = true")
    if entry.gain_limits is not None:
        least, most = check_knots(entry.gain_limits, "gain_limits")
        if not least <= 1 <= most:
            raise SpecError(f"gain_limits is [{least}, {most}]; it must hold 1, the gain of a healthy control")


def _knots(entry: _InputEntry) -> tuple[float, ...]:
    if entry.knots is None:
        if entry.range is None:
            raise SpecError("it needs range = [low, high], or knots = [...]")
        return even_knots(*entry.range, DEFAULT_CELLS if entry.cells is None else entry.cells)
    knots = check_knots(entry.knots, "knots")
    if entry.range not in (None, (knots[0], knots[-1])) or entry.cells not in (None, len(knots) - 1):
        raise SpecError("knots disagrees with range or cells; give knots alone")
    return knots


def read_output(data: dict[str, Any], inputs: tuple[Input, ...]) -> tuple[Output, Formula]:
    with about(f"output {data['name']!r}"):
        output = Output.read(data)
        formula = parse_formula(output.formula, inputs)
        for name, derivative in output.nominal.items():
            if input_index(name, inputs) not in formula.named:
                raise SpecError(f"nominal gives a derivative for {name!r}, which the formula does not name")
            if not (math.isfinite(derivative) and abs(derivative) <= limits.MAX_BOUND):
                raise SpecError(f"nominal {name} is {derivative}; it must be finite and within ±{limits.MAX_BOUND:g}")
        return replace(output, formula=formula.text), formula
