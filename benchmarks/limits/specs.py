"""Limits on a spec. One at a limit must learn and answer, and one past it must be refused."""

import json
from functools import partial

import numpy as np

from loftline.spec import limits


def spec(formula="x0", inputs=1, outputs=1, **entry):
    return {
        "inputs": {name: {"range": [0, 1], "cells": 1} | entry for name in names(inputs)},
        "outputs": {f"y{k}": formula for k in range(outputs)},
    }


def names(count):
    return [f"x{k}" for k in range(count)]


def dense(inputs, outputs=1, **entry):
    return spec(f"s({','.join(names(inputs))})", inputs, outputs, **entry)


def both_sides(most, sized, target):
    with target.name() as name:
        assert not target.ask("PUT", name, sized(most + 1)).is_success
        target.ask("PUT", name, sized(most), 200)
        status = target.read("GET", name)
        x = np.random.default_rng(0).uniform(size=(120, len(status["inputs"])))
        target.ask("POST", f"{name}/samples?wait=true", {"x": x, "y": x[:, [0] * len(status["outputs"])]}, 200)
        target.require_finite(name, x[:2])


def refused(body, cause, target):
    reply = target.ask("PUT", "refused", body)
    assert not reply.is_success and cause in reply.text, reply.text


TERABYTES = dense(7, cells=64)
_SIZED = {
    "Bytes in a spec": (limits.MAX_FILE_BYTES, lambda n: json.dumps(spec()).encode().ljust(n)),
    "Inputs": (limits.MAX_INPUTS, lambda n: spec(" + ".join(names(n)), n)),
    "Outputs": (limits.MAX_OUTPUTS, lambda n: spec(outputs=n)),
    "An output's name": (limits.MAX_NAME_LENGTH, lambda n: spec() | {"outputs": {"y" * n: "x0"}}),
    "Characters in a formula": (limits.MAX_FORMULA_LENGTH, lambda n: spec("x0".ljust(n))),
    "Terms": (limits.MAX_TERMS, lambda n: spec("+".join(f"x{k // 12}*x{12 + k % 12}" for k in range(n)), 24)),
    "Inputs of a spline": (limits.MAX_SPLINE_INPUTS, dense),
    "Multipliers": (limits.MAX_MULTIPLIERS, lambda n: spec("*".join(["x0"] * n))),
    "Controls in a term": (limits.MAX_TERM_CONTROLS, lambda n: spec("*".join(names(n)), n, control=True)),
    "Degree": (limits.MAX_DEGREE, lambda n: dense(1, degree=n)),
    "Cells on an axis": (limits.MAX_CELLS, lambda n: dense(1, cells=n)),
}
_AXES = limits.MAX_AXIS_CELLS // limits.MAX_CELLS
_PRODUCTS = ["*".join(names(k + 7)[k:]) for k in range(3)]
_LARGE = {
    "Cells on all axes": (_AXES, lambda n: spec("+".join(map("s({})".format, names(n))), n, cells=limits.MAX_CELLS)),
    "Terms, doubled for each control": (2, lambda n: spec("+".join(_PRODUCTS[:n]), 9, 64, control=True)),
}
_PAST = {
    "A spec that needs terabytes": (TERABYTES, "local coefficients"),
    "One model's memory": (dense(5, 6, cells=8), "the limit for one"),
    "Nesting": (b'{"inputs":' + b"[" * 17 + b"]" * 17 + b"}", "nested"),
    "Nesting, 400,000 deep": (b'{"inputs":' + b"[" * 400_000 + b"]" * 400_000 + b"}", "nested too deeply"),
    "Nesting in a formula": (spec("-" * 8000 + "x0"), "nested"),
}
QUICK = {label: partial(both_sides, *case) for label, case in _SIZED.items()}
QUICK |= {label: partial(refused, *case) for label, case in _PAST.items()}
SLOW = {label: partial(both_sides, *case) for label, case in _LARGE.items()}
