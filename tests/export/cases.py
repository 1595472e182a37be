"""The models that every export must reproduce."""

import numpy as np

from benchmarks.versions import MIXED, random_points, random_version

AWKWARD_NAMES = ['*/ #error "x" /* ??/', "C_ℓ <b>&'\\ %s $name --", "3 d", "3-d"]  # noqa: RUF001
SPECS = {
    "mixed": MIXED,
    "line": {"inputs": {"a": {"range": [1, 2]}, "unused": {"range": [0, 1]}}, "outputs": {"y": "a"}},
    "5-D": {
        "inputs": {
            n: {"range": [0, 1], "cells": 2, "degree": d} for n, d in zip("abcde", (1, 1, 2, 1, 1), strict=True)
        },
        "outputs": {"y": "s(a, b, c, d, e)"},
    },
    "names": {
        "inputs": {"δ": {"range": [-1, 1], "cells": 12, "degree": 7, "control": True, "unit": "m/s */ \\"}},
        "outputs": dict.fromkeys(AWKWARD_NAMES, "s(δ)"),
    },
}


def case(name):
    """A version with gains to bake in, and points within and beyond its ranges, and on its knots."""
    version = random_version(SPECS[name], faulty=True)
    knots = [[entry.knots[k] for entry in version.layout.spec.inputs] for k in (0, 1, -1)]
    return version, np.r_[random_points(version, 20), random_points(version, 20, spread=2), knots]


def assert_agrees(version, x, value, jacobian):
    expected = version.evaluate(x)
    np.testing.assert_allclose(value, expected.value, rtol=0, atol=1e-13 * np.abs(expected.value).max())
    np.testing.assert_allclose(jacobian, expected.jacobian, rtol=0, atol=1e-13 * np.abs(expected.jacobian).max())
