import cupy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loftline import InputError, dab
from loftline.cuda import device, passes
from tests.dab.reference import CASES, local_shape, options, random_axes, random_weights

CUBIC = (2, 3, 1)


def agree(case, seed=0):
    rng = np.random.default_rng(seed)
    axes = random_axes(rng, case)
    local = rng.normal(size=local_shape(axes))
    weights = random_weights(rng, local.shape[: len(axes)])
    source = cupy.asarray(local)
    result, expected = (
        dab.project(source, cupy.asarray(weights), **options(axes)),
        dab.project(local, weights, **options(axes)),
    )
    assert isinstance(result, cupy.ndarray)
    assert_allclose(result.get(), expected, rtol=0, atol=1e-12 * np.abs(expected).max())
    assert_array_equal(source.get(), local)


@pytest.mark.parametrize("case", [case for case in CASES if case], ids=str)
def test_project_agrees_with_the_cpu(case):
    agree(case)


def test_a_whole_warp(monkeypatch):
    monkeypatch.setattr(device, "THREADS", 32)
    agree([CUBIC] * 2)


def test_seven_axes():
    agree([*[(1, 1, 0)] * 6, (2, 1, 0)])


def test_vertices_too_large_for_shared_memory(monkeypatch):
    monkeypatch.setattr(passes, "SHARED_BYTES", 0)
    monkeypatch.setattr(passes, "WORKSPACE_BYTES", 1)  # one block, which loops
    agree([CUBIC, (2, 5, 2), CUBIC])


@pytest.mark.parametrize(
    "case", [[(8, 3, 1)] * 5, [CUBIC] * 7, [(3, 7, 3)] * 4, [(5000, 3, 1)], [(3, 5, 2)] * 5], ids=str
)
def test_full_sizes(case, simulated):
    if simulated:
        pytest.skip("too large for the simulator")
    agree(case)


def test_other_kinds_of_argument():
    local = np.arange(96).reshape(2, 3, 4, 4) % 7
    assert_allclose(dab.project(cupy.asarray(local)).get(), dab.project(local), atol=1e-12)
    weights, transposed = [[1, 0], [2, 3], [0, 0]], cupy.asarray(local.astype(np.float32)).transpose(1, 0, 2, 3)
    assert_allclose(
        dab.project(transposed, weights).get(), dab.project(local.transpose(1, 0, 2, 3), weights), atol=1e-12
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_bad_numbers_are_named():
    bad = np.ones((2, 2, 4, 4))
    bad[1, 0, 3, 2] = np.nan
    with pytest.raises(InputError, match=r"coefficients\[1, 0, 3, 2\] is nan"):
        dab.project(cupy.asarray(bad))
    with pytest.raises(InputError, match=r"weights\[1\] is -1"):
        dab.project(cupy.ones((2, 4)), cupy.asarray([1, -1]))
