"""The coarse level's hand-tuned linear algebra, against NumPy."""

import copy

import numpy as np
import pytest

from benchmarks.versions import random_version
from loftline.basis.design import build_design, new_row, output_row
from loftline.basis.row import VALUE, locate, new_point, to_bsplines
from loftline.optimum.information import Samples, accumulate, new_group, no_information
from loftline.optimum.lapack import add_products, factor, invert_factored
from tests.learn.systems import ENVELOPE, flight, measured, new_model, trained


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_normal_equations_are_those_of_the_design_matrix(degree):
    rng = np.random.default_rng(degree)
    inputs = {"a": {"range": [0, 1], "cells": 3, "degree": degree}, "u": {"range": [-1, 1], "control": True}}
    version = random_version({"inputs": inputs, "outputs": {"y": "s(a, u) + u*s(a) + s(u, cells=1) + a*u"}})
    design, point, row = (
        build_design(version.layout, version.tables),
        new_point(version.tables),
        new_row(version.tables),
    )
    t = np.linspace(0, 1, 400)
    x = np.c_[t, np.sin(9 * t)]
    gains = np.where(t < 0.6, 1.0, -0.4)[:, None, None] ** np.array([0, 1])  # a changed gain makes columns recur
    samples = Samples(x, rng.normal(size=(400, 1)), rng.random((400, 1)).round(1), gains)
    matrix = np.zeros((len(x), design.outputs["size"][0]))
    for k, at in enumerate(x):
        locate(version.tables, at, point)
        to_bsplines(version.tables, point)
        count = output_row(design, 0, at, gains[k, 0], point, VALUE, row)
        np.add.at(matrix[k], row.column[:count], row.value[:count])
    found, weighted, target = no_information(matrix.shape[1]), samples.weight * matrix, samples.target[:, 0]
    accumulate(design, 0, samples, len(x), point, row, new_group(len(row.column)), found)
    np.testing.assert_allclose(found.gram, matrix.T @ weighted, atol=1e-11)
    np.testing.assert_allclose(found.moment, target @ weighted, atol=1e-11)
    np.testing.assert_allclose(found.totals, [samples.weight.sum(), target**2 @ samples.weight[:, 0]])


@pytest.mark.parametrize("size", [1, 7, 48, 49, 131, 257])
def test_the_inverse_and_its_update_match_numpy(size):
    rng = np.random.default_rng(size)
    root, rows = rng.normal(size=(size, size + 3)), rng.normal(size=(5, size + 9))[:, 4 : size + 4]
    matrix = root @ root.T
    expected = np.linalg.inv(matrix)
    factor(matrix)
    invert_factored(matrix)
    np.testing.assert_allclose(matrix, expected, atol=1e-9)
    add_products(matrix, rows[:0], -1.0)
    add_products(matrix, rows, -1.0)
    np.testing.assert_allclose(matrix, expected - rows.T @ rows, atol=1e-9)


@pytest.mark.parametrize("degree", [2, 3])
def test_a_deviation_is_that_of_the_covariance(degree):
    inputs = {name: {"range": [-1, 1], "cells": 3, "degree": degree} for name in ("alpha", "q", "left", "right")}
    model, x = (
        new_model(spec={"inputs": inputs, "outputs": {"m": "s(alpha, q) + left*s(alpha) + right"}}),
        flight(0, 3000),
    )
    model.learn(x, measured(x))
    version, posterior = model.version, model.version.trust.evidence.posterior
    design, point, row = (
        build_design(version.layout, version.tables),
        new_point(version.tables),
        new_row(version.tables),
    )
    size = design.outputs["size"][0]
    covariance = posterior.covariance.reshape(posterior.places["size"][0], -1)[:size, :size] * posterior.margins[0]
    posterior.priors[:] = version.trust.evidence.slope_variance[:] = version.trust.evidence.gain_variance[:] = 0.0
    for at in ENVELOPE[::30].copy():
        locate(version.tables, at, point)
        to_bsplines(version.tables, point)
        rows = np.zeros((4, len(covariance)))
        for index in range(4):
            count = output_row(design, 0, at, np.ones(4), point, index, row)
            np.add.at(rows[index], row.column[:count], row.value[:count])
        np.testing.assert_allclose(
            model.assess(at).jacobian_std[0] ** 2, np.diag(rows @ covariance @ rows.T), rtol=1e-6
        )


def test_a_copy_of_a_version_points_at_its_own_arrays():
    version = trained(rows=1000).version
    expected = version.assess(ENVELOPE).jacobian_std
    twin = copy.deepcopy(version.trust)
    version.trust.evidence.posterior.covariance[:] = 0.0
    found = version.readout(ENVELOPE)
    assert (found.jacobian_std != expected).any()
    twin.assess(version, found)
    np.testing.assert_array_equal(found.jacobian_std, expected)
