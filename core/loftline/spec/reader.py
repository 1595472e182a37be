"""From a TOML file, a JSON file or a mapping to a checked spec."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from loftline.errors import SpecError, about
from loftline.spec import limits
from loftline.spec.derived import read_channels
from loftline.spec.entries import list_entries, read_input, read_output
from loftline.spec.schema import Conditioning, Learning, RigidBody, Spec, Table
from loftline.spec.signals import check_conditioning, check_rigid_body, check_roles

SpecSource = Spec | Mapping[str, Any] | str | os.PathLike[str]


class _Document(Table, frozen=True):
    inputs: dict[str, Any] | list[dict[str, Any]]
    outputs: dict[str, Any] | list[dict[str, Any]]
    conditioning: dict[str, Any] = {}
    learning: dict[str, Any] = {}
    rigid_body: dict[str, Any] | None = None
    channels: dict[str, Any] | list[dict[str, Any]] = {}


def read_spec(source: SpecSource) -> Spec:
    """Check a spec given as a mapping, or as the path of a TOML or JSON file."""
    if isinstance(source, Spec):
        return source
    data = _read_file(Path(source)) if isinstance(source, str | os.PathLike) else source
    with about("spec"):
        document = _Document.read(_plain(data))
    inputs = tuple(read_input(entry) for entry in list_entries(document.inputs, "input", limits.MAX_INPUTS))
    outputs, formulas, axes = [], [], set()
    for entry in list_entries(document.outputs, "output", limits.MAX_OUTPUTS):
        output, formula = read_output(entry, inputs)
        outputs.append(output)
        formulas.append(formula)
        axes |= {axis for term in formula.terms for axis in term.axes}
        _refuse_over(sum(axis.cells for axis in axes), limits.MAX_AXIS_CELLS, "cells along its axes")
    with about("conditioning"):
        conditioning = Conditioning.read(document.conditioning)
    with about("learning"):
        learning = Learning.read(document.learning)
    with about("rigid_body"):
        body = None if document.rigid_body is None else RigidBody.read(document.rigid_body)
    terms, slopes = tuple(formula.terms for formula in formulas), tuple(formula.named for formula in formulas)
    spec = Spec(inputs, tuple(outputs), terms, slopes, conditioning, learning, body, read_channels(document.channels))
    check_roles(spec)
    with about("conditioning"):
        check_conditioning(spec)
    if body:
        with about("rigid_body"):
            check_rigid_body(body, spec)
    pieces = sum(2 ** len(set(term.inputs) & set(spec.controls)) for group in terms for term in group)
    _refuse_over(pieces, limits.MAX_PIECES, "terms, counting each twice for each of its controls")
    _refuse_over(spec.local_coefficients, limits.MAX_LOCAL_COEFFICIENTS, "local coefficients")
    return spec


def _refuse_over(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SpecError(f"the spec needs {count:,} {what}; the limit is {limit:,}. Use fewer cells or smaller terms")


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
