from fractions import Fraction
from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space

from loftline import InputError, dab
from loftline.spec import Axis
from tests.dab import reference
from tests.dab.reference import CASES, SMOOTHNESS, local_shape, options, random_axes, random_weights

SMALL = [case for case in CASES if case]


def random_case(rng):
    rank = rng.integers(1, 5)
    return [(rng.integers(1, 4), *SMOOTHNESS[rng.integers(len(SMOOTHNESS) if rank < 4 else 6)]) for _ in range(rank)]


@pytest.mark.parametrize("case", SMALL, ids=str)
def test_equal_weights_give_the_orthogonal_projection(case):
    rng = np.random.default_rng(0)
    axes = random_axes(rng, case)
    local = rng.normal(size=local_shape(axes))
    basis = null_space(np.vstack([reference.constraints(axes), np.zeros(local.size)]))
    expected = (basis @ (basis.T @ local.ravel())).reshape(local.shape)
    for weights in (None, *(np.full(local.shape[: len(axes)], weight) for weight in (0.0, 5e-324, 3.0, 1.7e308))):
        assert_allclose(dab.project(local, weights, **options(axes)), expected, rtol=0, atol=1e-12)


def test_defaults_are_even_cells_and_c1_where_the_degree_allows():
    local = np.random.default_rng(0).normal(size=(2, 3, 2, 3, 4, 6))
    explicit = dab.project(local, np.ones((2, 3, 2)), [[0, 2, 4], None, [-1, 0, 1]], (0, 1, 1))
    assert_allclose(dab.project(local), explicit, atol=1e-14)


@pytest.mark.parametrize("seed", range(40))
def test_weighted_pass_is_smooth_idempotent_and_the_same_by_vertex(seed):
    rng = np.random.default_rng(seed)
    axes = random_axes(rng, random_case(rng) if seed else [(2, 3, 1)] * 2 + [(2, 1, 0)] * 4 + [(1, 2, 0)])
    local = rng.normal(size=local_shape(axes))
    weights = random_weights(rng, local.shape[: len(axes)])
    before = local.copy()
    smooth = dab.project(local, weights, **options(axes))
    tolerance = 1e-12 * np.abs(smooth).max()
    assert_array_equal(local, before)
    assert all(np.abs(jump).max() < tolerance for jump in reference.jumps(axes, smooth))
    assert_allclose(dab.project(smooth, weights, **options(axes)), smooth, rtol=0, atol=100 * tolerance)
    plan = dab.plan_passes([(axes, 0, 0, 0)])
    vertices = np.arange(dab.vertex_count(plan))
    dab.Smoother().run(plan, local.ravel(), weights.ravel(), vertices, np.empty(local.size), True)
    assert_allclose(local, smooth, rtol=0, atol=tolerance)


@pytest.mark.parametrize("case", SMALL, ids=str)
def test_cells_with_data_are_left_alone_beside_cells_without(case):
    rng = np.random.default_rng(0)
    axes = random_axes(rng, case)
    smooth = reference.expand(axes, rng.normal(size=[axis.size for axis in axes]))
    weights = random_weights(rng, smooth.shape[: len(axes)])
    local = np.where(weights.reshape(weights.shape + (1,) * len(axes)) > 0, smooth, rng.normal(size=smooth.shape))
    assert_allclose(dab.project(local, weights, **options(axes))[weights > 0], smooth[weights > 0], atol=1e-11)


def test_coefficients_that_continuity_does_not_fix_are_left_alone():
    local = np.random.default_rng(0).normal(size=(2, 2, 6, 6))
    smooth = dab.project(local, [[1, 0], [0, 0]])
    assert_array_equal(smooth[1, 1, 2:, 2:], local[1, 1, 2:, 2:])
    assert_array_equal(smooth[0, 1, :4, 2:], local[0, 1, :4, 2:])


def exact_line(left, right, widths, weights):
    """Weighted least squares for the Taylor coefficients at the knot, in rational arithmetic."""
    size = len(left)
    steps = -Fraction(widths[0]), Fraction(widths[1])
    design = np.array([[comb(i, k) * h**k for k in range(size)] for h in steps for i in range(size)])
    weighted = design.T * [Fraction(weight) for weight in weights for _ in range(size)]
    system = weighted @ np.column_stack([design, [Fraction(value) for value in (*left, *right)]])
    for k in range(size):
        pivot = system[k] / system[k, k]
        system = system - np.outer(system[:, k], pivot)
        system[k] = pivot
    return (design @ system[:, -1]).astype(float).reshape(2, size)


@pytest.mark.parametrize("continuity", range(4))
@pytest.mark.parametrize("width", [1e-9, 1e-3, 1, 1e3, 1e9])
def test_extreme_weights_and_widths_lose_no_accuracy(continuity, width):
    local, size = np.random.default_rng(0).normal(size=(2, 8)), continuity + 1
    for weight in (0, 1e-200, 1e-30, 1e-16, 1e-8, 1, 1e8, 1e16, 1e30, 1e200):
        smooth = dab.project(local, [1, weight], [-1, 0, width], continuity)
        expected = exact_line(local[0, ::-1][:size], local[1, :size], (1, width), (1, weight))
        for side, exact in zip((smooth[0, ::-1][:size], smooth[1, :size]), expected, strict=True):
            assert_allclose(side, exact, rtol=0, atol=1e-11 * max(1, np.abs(exact).max()))


@pytest.mark.parametrize("workers", [2, 3, 50])
def test_workers_change_nothing(workers):
    rng = np.random.default_rng(0)
    local, weights = rng.normal(size=(5, 8, 8, 8, 4, 4, 4, 4)), random_weights(rng, (5, 8, 8, 8))
    smooth = dab.project(local, weights)
    assert_array_equal(dab.project(local, weights, workers=workers), smooth)
    plan = dab.plan_passes([(tuple(Axis(0, tuple(range(n + 1)), 3, 1) for n in weights.shape), 0, 0, 0)])
    smoother = dab.Smoother(workers)
    smoother.run(plan, local.ravel(), weights.ravel(), np.arange(dab.vertex_count(plan)), np.empty(local.size), True)
    smoother.close()
    assert_allclose(local, smooth, rtol=0, atol=1e-12 * np.abs(smooth).max())


def test_any_kind_of_real_array_is_taken():
    local = np.arange(96).reshape(2, 3, 4, 4) % 7
    frozen = local.astype(float)
    frozen.flags.writeable = False
    for same in (local.tolist(), local.astype(np.float32), np.asfortranarray(local, float), frozen):
        assert_array_equal(dab.project(same), dab.project(local))


@pytest.mark.parametrize("shape", [(2, 4), (2, 2, 3, 4), (2, 1, 2, 2, 3, 2)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_every_non_finite_coefficient_is_found_even_in_a_cell_without_weight(shape, bad):
    for index in np.ndindex(shape):
        local, weights = np.ones(shape), np.ones(shape[: len(shape) // 2])
        local[index], weights[index[: weights.ndim]] = bad, 0
        with pytest.raises(InputError) as error:
            dab.project(local, weights)
        assert f"coefficients{list(index)} is {bad}" in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[({"coefficients": np.ones(shape)}, "orders") for shape in [(), (2, 4, 4), (0, 4), (2, 1), (2, 9), (2,) * 16]],
        ({"coefficients": np.ones((2, 4), complex)}, "real numbers"),
        ({"coefficients": np.eye(4)[2:] * 1e306, "weights": [1, 0], "knots": [0, 1, 1e4]}, "overflows"),
        ({"weights": np.ones(6)}, r"one for each cell: \(2, 3\)"),
        ({"weights": [[1, 1, 1], [1, -1, 1]]}, r"weights\[1, 1\] is -1"),
        ({"weights": [[1, 1, np.nan], [1, 1, 1]]}, r"weights\[0, 2\] is nan"),
        ({"weights": [[np.inf, 1, 1], [1, 1, 1]]}, r"weights\[0, 0\] is inf"),
        *[({"knots": knots}, "each of the 2 axes") for knots in (3, [0, 1, 2], [[0, 1, 2]])],
        ({"knots": [None, [0, 1, 2]]}, r"knots\[1\].*need 4 values"),
        *[({"knots": [edges, None]}, "increasing") for edges in ([0, 1, 1], [0, np.nan, 1], [0, 1, np.inf])],
        ({"continuity": [1, 2]}, "axis 1: continuity is 2; degree 3 allows from 0 to 1"),
        ({"continuity": -1}, "allows from 0 to 1"),
        *[({"continuity": value}, "whole number") for value in (0.5, "1", True, [1], [])],
        *[({"workers": value}, "workers is") for value in (0, 1.5, None)],
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        dab.project(**{"coefficients": np.ones((2, 3, 4, 4))} | arguments)
