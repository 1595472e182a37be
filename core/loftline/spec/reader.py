"""From a TOML file, a JSON file or a mapping to a checked spec."""

import json
import keyword
import math
import os
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from loftline.errors import SpecError
from loftline.spec import limits
from loftline.spec.formula import Formula, input_index, parse_formula
from loftline.spec.grid import DEFAULT_CELLS, DEFAULT_DEGREE, check_knots, even_knots, resolve_continuity
from loftline.spec.schema import Conditioning, Input, Learning, Output, RigidBody, Spec, Table
from loftline.spec.signals import check_conditioning, check_rigid_body

SpecSource = Spec | Mapping[str, Any] | str | os.PathLike[str]
AnyTable = TypeVar("AnyTable", bound=Table)


class _Document(Table, frozen=True):
    inputs: dict[str, Any] | list[dict[str, Any]]
    outputs: dict[str, Any] | list[dict[str, Any]]
    conditioning: dict[str, Any] = {}
    learning: dict[str, Any] = {}
    rigid_body: dict[str, Any] | None = None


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
    lag: Annotated[float, msgspec.Meta(ge=0, le=1e6)] | Literal["auto"] = 0.0
    limits: tuple[float, float] | None = None
    delay: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 0.0


def read_spec(source: SpecSource) -> Spec:
    """Check a spec given as a mapping, or as the path of a TOML or JSON file."""
    if isinstance(source, Spec):
        return source
    data = _read_file(Path(source)) if isinstance(source, str | os.PathLike) else source
    with _place("spec"):
        document = _convert(_plain(data), _Document)
    inputs = tuple(_input(entry) for entry in _entries(document.inputs, "input", limits.MAX_INPUTS))
    outputs, formulas, axes = [], [], set()
    for entry in _entries(document.outputs, "output", limits.MAX_OUTPUTS):
        output, formula = _output(entry, inputs)
        outputs.append(output)
        formulas.append(formula)
        axes |= {axis for term in formula.terms for axis in term.axes}
        _refuse_over(sum(axis.cells for axis in axes), limits.MAX_AXIS_CELLS, "cells along its axes")
    with _place("conditioning"):
        conditioning = _convert(document.conditioning, Conditioning)
    with _place("learning"):
        learning = _convert(document.learning, Learning)
    with _place("rigid_body"):
        body = None if document.rigid_body is None else _convert(document.rigid_body, RigidBody)
    terms, slopes = tuple(formula.terms for formula in formulas), tuple(formula.named for formula in formulas)
    spec = Spec(inputs, tuple(outputs), terms, slopes, conditioning, learning, body)
    with _place("conditioning"):
        check_conditioning(spec)
    if body:
        with _place("rigid_body"):
            check_rigid_body(body, spec)
    pieces = sum(2 ** len(set(term.inputs) & set(spec.controls)) for group in terms for term in group)
    _refuse_over(pieces, limits.MAX_PIECES, "terms, counting each twice for each of its controls")
    _refuse_over(spec.local_coefficients, limits.MAX_LOCAL_COEFFICIENTS, "local coefficients")
    return spec


def _refuse_over(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SpecError(f"the spec needs {count:,} {what}; the limit is {limit:,}. Use fewer cells or smaller terms")


@contextmanager
def _place(where: str) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise SpecError(f"{where}: {error}") from error.__cause__


def _read_file(path: Path) -> Any:
    try:
        if path.stat().st_size > limits.MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {limits.MAX_FILE_BYTES:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
        return (
            json.loads(text, object_pairs_hook=unique_keys) if path.suffix.lower() == ".json" else tomllib.loads(text)
        )
    except (OSError, ValueError, RecursionError) as error:
        raise SpecError(f"cannot read the spec {path}: {error}") from error


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} appears twice")
        table[key] = value
    return table


def _plain(data: Any) -> Any:
    def unwrap(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"cannot use a {type(value).__name__}")

    try:
        return msgspec.to_builtins(data, enc_hook=unwrap)
    except (TypeError, RecursionError) as error:
        raise SpecError(str(error)) from error


def _convert(data: Any, table: type[AnyTable]) -> AnyTable:
    known = table.__struct_fields__
    if isinstance(data, dict) and (unknown := [key for key in data if key not in known]):
        raise SpecError(f"unknown key {unknown[0]!r}; the keys are {', '.join(known)}")
    try:
        return msgspec.convert(data, table)
    except msgspec.ValidationError as error:
        raise SpecError(str(error).replace("`$.", "`")) from error


def _entries(section: dict[str, Any] | list[dict[str, Any]], kind: str, most: int) -> list[dict[str, Any]]:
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


def _input(data: dict[str, Any]) -> Input:
    with _place(f"input {data['name']!r}"):
        entry = _convert(data, _InputEntry)
        name = entry.name
        # Python's parser normalises identifiers, so a formula could not spell any other form.
        if not name.isidentifier() or keyword.iskeyword(name) or not unicodedata.is_normalized("NFKC", name):
            raise SpecError("a name is letters, digits and underscores, starts with no digit, and is no Python keyword")
        knots = _knots(entry)
        neutral = min(max(0.0, knots[0]), knots[-1]) if entry.neutral is None else entry.neutral
        if not knots[0] <= neutral <= knots[-1]:
            raise SpecError(f"neutral is {neutral}; it must lie in the range {knots[0]} to {knots[-1]}")
        if entry.limits is not None:
            check_knots(entry.limits, "limits")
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
        )


def _knots(entry: _InputEntry) -> tuple[float, ...]:
    if entry.knots is None:
        if entry.range is None:
            raise SpecError("it needs range = [low, high], or knots = [...]")
        return even_knots(*entry.range, DEFAULT_CELLS if entry.cells is None else entry.cells)
    knots = check_knots(entry.knots, "knots")
    if entry.range not in (None, (knots[0], knots[-1])) or entry.cells not in (None, len(knots) - 1):
        raise SpecError("knots disagrees with range or cells; give knots alone")
    return knots


def _output(data: dict[str, Any], inputs: tuple[Input, ...]) -> tuple[Output, Formula]:
    with _place(f"output {data['name']!r}"):
        output = _convert(data, Output)
        formula = parse_formula(output.formula, inputs)
        for name, derivative in output.nominal.items():
            if input_index(name, inputs) not in formula.named:
                raise SpecError(f"nominal gives a derivative for {name!r}, which the formula does not name")
            if not (math.isfinite(derivative) and abs(derivative) <= limits.MAX_BOUND):
                raise SpecError(f"nominal {name} is {derivative}; it must be finite and within ±{limits.MAX_BOUND:g}")
        return replace(output, formula=formula.text), formula
