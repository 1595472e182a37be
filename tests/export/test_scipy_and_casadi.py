import runpy

import casadi
import numpy as np
import pytest
from scipy.interpolate import NdBSpline

from benchmarks.versions import random_points
from loftline.export import to_casadi, to_scipy, to_scipy_module
from tests.export.cases import SPECS, assert_agrees, case


@pytest.mark.parametrize("name", SPECS)
def test_the_scipy_module_stands_alone_and_agrees_with_evaluate(tmp_path, name):
    (version, x), path = case(name), tmp_path / "aero.py"
    path.write_text(to_scipy_module(version), "ascii")
    module = runpy.run_path(str(path))
    assert_agrees(version, x, *module["evaluate"](x))
    assert_agrees(version, x[0], *module["evaluate"](x[0]))
    assert tuple(module["model"].outputs) == version.layout.spec.output_names
    assert "loftline" not in path.read_text()


def test_scipy_terms_are_plain_splines_that_sum_to_the_value_and_are_nan_beyond_their_knots():
    version, _ = case("mixed")
    model, x = to_scipy(version), random_points(version, 20)
    value = model.constant + (x - model.centre) @ model.slopes.T
    for term in model.terms:
        spline = term.spline(x[:, term.inputs]) if isinstance(term.spline, NdBSpline) else term.spline
        value[:, term.output] += x[:, term.multipliers].prod(axis=1) * spline
    np.testing.assert_allclose(value, version.evaluate(x).value, rtol=0, atol=1e-12)
    assert np.isnan(model.terms[0].spline(10 + x[:, model.terms[0].inputs])).all()


@pytest.mark.parametrize("name", SPECS)
def test_a_saved_casadi_function_agrees_with_evaluate(tmp_path, name):
    version, x = case(name)
    to_casadi(version).save(str(tmp_path / "aero.casadi"))
    function = casadi.Function.load(str(tmp_path / "aero.casadi"))
    results = [function(x=point) for point in x]
    assert_agrees(version, x, [r["value"].full()[:, 0] for r in results], [r["jacobian"].full() for r in results])


def test_casadi_differentiates_through_the_function_twice():
    version, x = case("mixed")
    symbol = casadi.MX.sym("x", 5)
    hessian = casadi.Function("hessian", [symbol], [casadi.hessian(to_casadi(version)(symbol)[0][0], symbol)[0]])
    for point in x[15:25]:
        above, below = (version.evaluate(point + step * np.eye(5)).jacobian[:, 0] for step in (1e-7, -1e-7))
        np.testing.assert_allclose(hessian(point).full(), (above - below) / 2e-7, rtol=1e-5, atol=1e-4)
