"""C99 for value and Jacobian, for autopilots and Simulink."""

import re
from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np

from loftline.arrays import MAX_MAGNITUDE, Floats
from loftline.export.baked import Exportable, bake, cell_polynomials, require_name, sample_points, version_of
from loftline.export.c99_text import HEADER, SOURCE
from loftline.publish import Version
from loftline.spec import Input, Output

CHECK_POINTS = 8  # within the ranges, and as many again that reach beyond them
CHECK_SPREAD = 1.5  # half ranges
# Of the largest result checked: far above another compiler's rounding, and far below single precision's.
CHECK_TOLERANCE = 1e-10
NUMBERS_A_LINE = 4


class CFiles(NamedTuple):
    header: str  # save as NAME.h
    source: str


def to_c(model: Exportable, name: str = "loftline") -> CFiles:
    """Defines NAME_evaluate and NAME_self_test. They agree with the model beyond the ranges too."""
    require_name(name)
    version = version_of(model)
    spec = version.layout.spec
    arrays = {"ranges": version.plan.ranges.tolist(), "affine": version.affine.tolist(), **_checks(version)}
    fields = {
        "name": name,
        "NAME": name.upper(),
        "version": version.number,
        "inputs": len(spec.inputs),
        "outputs": len(spec.outputs),
        "checks": 2 * CHECK_POINTS,
        "largest": MAX_MAGNITUDE,
        "input_names": _braces(spec.input_names),
        "output_names": _braces(spec.output_names),
        "input_list": "\n".join(f" *   x[{k}] {_label(i)} [{i.low}, {i.high}]" for k, i in enumerate(spec.inputs)),
        "output_list": "\n".join(f" *   value[{k}] {_label(output)}" for k, output in enumerate(spec.outputs)),
        **{key: _braces(values) for key, values in arrays.items()},
        **_splines(version),
    }
    return CFiles(HEADER.substitute(fields), SOURCE.substitute(fields))


def _splines(version: Version) -> dict[str, object]:
    baked = bake(version)
    number_of = {axis: k for k, axis in enumerate(dict.fromkeys(axis for b in baked for axis in b.term.axes))}
    knots = [np.array(axis.knots) for axis in number_of]
    polynomials = [
        np.c_[middles, powers.reshape(len(middles), -1)] for middles, powers in map(cell_polynomials, number_of)
    ]
    coefficients = [b.coefficients for b in baked]
    axes = [
        [axis.input, axis.order, axis.step, axis.cells, *starts]
        for axis, *starts in zip(number_of, _starts(knots), _starts(polynomials), strict=True)
    ]
    terms = [
        [
            *(b.output, len(b.term.axes), len(b.term.multipliers), start),
            [number_of[axis] for axis in b.term.axes] or [0],
            [prod(b.term.shape[k + 1 :]) for k in range(len(b.term.axes))] or [0],
            b.term.multipliers or [0],
        ]
        for b, start in zip(baked, _starts(coefficients), strict=True)
    ]
    flat = {"knots": knots, "polynomials": polynomials, "coefficients": coefficients}
    return {
        "axis_count": len(axes),
        "term_count": len(terms),
        "max_order": max([1, *(axis.order for axis in number_of)]),
        "max_rank": max([1, *(len(b.term.axes) for b in baked)]),
        "max_multipliers": max([1, *(len(b.term.multipliers) for b in baked)]),
        "axes": _braces([*axes, [0] * 6]),
        "terms": _braces([*terms, [0, 0, 0, 0, [0], [0], [0]]]),
        **{key: _braces(np.concatenate([*parts, [0.0]], axis=None).tolist()) for key, parts in flat.items()},
    }


def _checks(version: Version) -> dict[str, Any]:
    x = np.r_[sample_points(version, CHECK_POINTS), sample_points(version, CHECK_POINTS, CHECK_SPREAD)]
    estimate = version.evaluate(x)
    result = np.concatenate([estimate.value[..., None], estimate.jacobian], axis=-1)
    # Each derivative is judged by the change that it makes across a range, so that one near zero is not held to more.
    across = np.r_[1.0, version.layout.half_range]
    tolerance = CHECK_TOLERANCE * np.abs(result * across).max(axis=(0, 2))[:, None] / across
    return {"check_x": x.tolist(), "check_result": result.tolist(), "check_tolerance": tolerance.tolist()}


def _starts(parts: list[Floats]) -> list[int]:
    return [0, *accumulate(part.size for part in parts)][:-1]


def _braces(values: Sequence[Any]) -> str:
    """An initialiser, with a line for each row or each few numbers."""
    items, width = [_literal(value) for value in values], 1 if isinstance(values[0], list | tuple) else NUMBERS_A_LINE
    return "{\n" + "".join(f"    {', '.join(items[k : k + width])},\n" for k in range(0, len(items), width)) + "}"


def _literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return "{" + ", ".join(map(_literal, value)) + "}"
    if not isinstance(value, str):
        return repr(value)
    # With no quote, backslash, trigraph or star left, it is safe in a string and in a comment.
    escaped = re.sub(rb'[^ -~]|["\\?*]', lambda found: b"\\%03o" % ord(found[0]), value.encode())
    return f'"{escaped.decode()}"'


def _label(entry: Input | Output) -> str:
    return _literal(entry.name) + (f" in {_literal(entry.unit)}" if entry.unit else "")
