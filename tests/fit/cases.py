"""Specs, data and a plain design matrix for the tests of fitting."""

from math import prod

import numpy as np
from scipy.signal import lfilter

import loftline
from loftline.basis.design import build_design
from loftline.basis.layout import Layout
from loftline.basis.tables import build_tables
from loftline.fit import fit_samples
from tests import reference


def spec(formula, cells=4, **outputs):
    """Inputs a, b, c and so on, as far as `formula` names them, each from -1 to 1."""
    names = [name for name in "abcdefg" if name in formula.replace("cells", "").replace("degree", "")]
    inputs = {name: {"range": [-1, 1], "cells": cells} for name in names}
    return loftline.read_spec({"inputs": inputs, "outputs": {"y": formula, **outputs}})


class Fit:
    """A fit, evaluated by SciPy."""

    def __init__(self, spec, x, y, progress=None, t=None):
        self.layout = layout = Layout(spec)
        self.design = build_design(layout, build_tables(layout))
        self.fitted = fit_samples(layout, self.design, x, y.reshape(len(x), -1), t, progress)
        self.report, self.solution = self.fitted.report, self.fitted.solutions[0]
        self.rejected = np.flatnonzero(self.fitted.samples.weight[:, 0] == 0)

    def __call__(self, x):
        return self.fitted.origin[0] + values(self.layout, self.solution.parameters, x)


def values(layout, parameters, x):
    """Of the first output."""
    named = list(layout.spec.slopes[0])
    start = 1 + len(named)
    total = parameters[0] + ((x - layout.centre) / layout.half_range)[:, named] @ parameters[1:start]
    for term in layout.spec.terms[0]:
        own, start = parameters[start:][: prod(term.shape)], start + prod(term.shape)
        if own.any():
            total += (x / layout.reach)[:, list(term.multipliers)].prod(axis=1) * reference.spline(term, own, x)
    return total


def wave(x):
    return np.sin(2 * x[:, 0] + x[:, -1]) + 0.3 * x.prod(axis=1)


def scattered(rng, count, inputs=2):
    return rng.uniform(-1, 1, (count, inputs))


def flight(rng, count, inputs=2):
    """Smooth wandering, mostly within the ranges."""
    path = lfilter([1], [1, -1.98, 0.9801], rng.normal(size=(count + 1000, inputs)), axis=0)[1000:]
    return np.ascontiguousarray(0.4 * path / path.std(axis=0))


def coloured(rng, count, memory):
    """Noise of unit variance, of which (1 + memory) / (1 - memory) rows are worth one."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=count))


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))
