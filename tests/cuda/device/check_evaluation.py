import cupy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import gpu
from benchmarks.versions import MIXED, random_points, random_version
from loftline import InputError
from tests import reference


def dense(*degrees, cells=2):
    inputs = {f"x{k}": {"range": [-1.0, 2.0], "cells": cells, "degree": degree} for k, degree in enumerate(degrees)}
    return {"inputs": inputs, "outputs": {"y": f"s({', '.join(inputs)})"}}


LINE = {"inputs": {"a": {"range": [0.0, 1.0]}}, "outputs": {"y": "a"}}
SPECS = [MIXED, LINE, dense(3, cells=37), dense(3, 3, 3), dense(3, 3, 3, 3), dense(7, 1, 4), dense(*[1] * 7)]


@pytest.mark.parametrize(("spec", "faulty"), [(MIXED, True), *((spec, False) for spec in SPECS)])
def test_values_and_jacobians_agree_with_the_cpu(spec, faulty, simulated):
    version = random_version(spec, faulty=faulty)
    layout = version.layout
    x = np.vstack([random_points(version, 9 if simulated else 20_000, 1.3), layout.low, layout.centre, layout.high])
    result, expected = version.evaluate(cupy.asarray(x)), version.evaluate(x)
    assert_allclose(result.value.get(), expected.value, rtol=0, atol=1e-12 * np.abs(expected.value).max())
    assert_allclose(result.jacobian.get(), expected.jacobian, rtol=0, atol=1e-12 * np.abs(expected.jacobian).max())
    assert_array_equal(result.inside.get(), expected.inside)
    assert result.version == expected.version
    assert_allclose(result.value.get()[:9], reference.value(version, x[:9]), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("lead", [(), (0,), (2, 3)])
def test_leading_axes_and_out(lead):
    version = random_version(dense(3, 3))
    x = np.random.default_rng(0).random((*lead, 2)).astype(np.float32)
    pair = cupy.zeros((*lead, 1)), cupy.zeros((*lead, 1, 2))
    first = version.evaluate(cupy.asarray(-x), pair)
    assert version.evaluate(cupy.asarray(x), first) is first
    assert_allclose(pair[1].get(), version.evaluate(x).jacobian, atol=1e-12, strict=True)
    assert first.inside.shape == lead


def test_each_version_has_its_own_coefficients():
    x = np.array([[0.5, 0.5]])
    for seed in range(3):
        version = random_version(dense(3, 3), seed)
        assert_allclose(version.evaluate(cupy.asarray(x)).value.get(), version.evaluate(x).value, atol=1e-12)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_bad_points_are_named_and_change_nothing():
    version, out = random_version(dense(3, 3)), (cupy.zeros((2, 1)), cupy.zeros((2, 1, 2)))
    for bad in (np.nan, -np.inf, 1e200):
        with pytest.raises(InputError, match="row 1, column 0"):
            version.evaluate(cupy.asarray([[0, 0], [bad, 0]]), out)
    assert not out[0].get().any()
    with pytest.raises(InputError, match="needs 2 inputs"):
        version.evaluate(cupy.zeros((2, 3)))
    with pytest.raises(InputError, match="CuPy arrays"):
        version.evaluate(cupy.zeros((2, 2)), (np.zeros((2, 1)), np.zeros((2, 1, 2))))


def test_the_benchmark_runs(capsys):
    pytest.importorskip("cupyx.scipy.interpolate", reason="the peer needs cuBLAS and cuSPARSE", exc_type=ImportError)
    gpu.main(["--quick"])
    assert "NdBSpline" in capsys.readouterr().out
