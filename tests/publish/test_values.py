import msgspec
import numpy as np
import pytest

from benchmarks.versions import MIXED, random_points, random_version
from loftline.basis.extraction import knot_vector
from loftline.publish.ordering import LARGE_MODEL, visiting_order
from tests import reference


def dense(degrees, cells=2):
    inputs = {f"x{k}": {"range": [-1 - k, 2], "cells": cells, "degree": degree} for k, degree in enumerate(degrees)}
    return {"inputs": inputs, "outputs": {"y": f"s({', '.join(inputs)})"}}


def random_spec(rng):
    inputs = {}
    for name in "abcdefg"[: rng.integers(1, 8)]:
        degree = int(rng.choice([1, 2, 3, 3, 3, 3, 4, 5, 6, 7]))
        knots = rng.normal() + np.cumsum(rng.uniform(0.2, 1, rng.integers(2, 5)))
        continuity = int(rng.integers((degree + 1) // 2))
        inputs[name] = {"knots": knots.tolist(), "degree": degree, "continuity": continuity}
        inputs[name]["control"] = bool(rng.random() < 0.3)

    def term():
        axes = rng.permutation(list(inputs))[: rng.integers(1, 4)]
        return "*".join([*rng.choice(list(inputs), rng.integers(3)), f"s({', '.join(axes)})"])

    return {"inputs": inputs, "outputs": {f"y{k}": " + ".join([term(), *inputs]) for k in range(3)}}


def assert_matches_reference(version, x):
    estimate, value, jacobian = version.evaluate(x), reference.value(version, x), reference.jacobian(version, x)
    np.testing.assert_allclose(estimate.value, value, rtol=0, atol=1e-13 * np.abs(value).max())
    np.testing.assert_allclose(estimate.jacobian, jacobian, rtol=0, atol=1e-7 * np.abs(jacobian).max())


@pytest.mark.parametrize("faulty", [False, True])
def test_values_match_scipy_and_jacobians_match_differences_inside_and_beyond_the_ranges(faulty):
    version = random_version(MIXED, faulty=faulty)
    assert_matches_reference(version, random_points(version, 101, spread=1.3))


@pytest.mark.parametrize(
    "degrees",
    [*[(3,) * rank for rank in range(1, 8)], (7, 1), (1, 6, 2), (2, 5, 1, 4), (5, 3, 3, 3, 3), (1, 2, 1, 3, 2, 5)],
    ids=str,
)
def test_dense_splines_of_every_rank(degrees):
    version = random_version(dense(degrees))
    assert_matches_reference(version, random_points(version, 7, spread=1.2))


@pytest.mark.parametrize("seed", range(12))
def test_random_specs(seed):
    version = random_version(random_spec(np.random.default_rng(seed)), seed, faulty=True)
    assert_matches_reference(version, random_points(version, 9, spread=1.3))


@pytest.mark.parametrize("cells", [1, 8, 9, 10, 19, 1000])
def test_a_kink_at_a_knot_takes_the_slope_of_the_cell_above(cells):
    knots = np.cumsum(np.random.default_rng(0).uniform(0.01, 1, cells + 1))
    version = random_version({"inputs": {"u": {"knots": knots.tolist(), "degree": 1}}, "outputs": {"y": "s(u)"}})
    slopes = np.diff(version.coefficients) / np.diff(knots) + version.affine[0, 1]
    np.testing.assert_allclose(version.evaluate(knots[:-1, None]).jacobian.ravel(), slopes)
    np.testing.assert_allclose(version.evaluate(np.nextafter(knots[1:, None], 0)).jacobian.ravel(), slopes)


@pytest.mark.parametrize(("degree", "continuity"), [(d, r) for d in range(1, 8) for r in range((d + 1) // 2)])
def test_each_knot_and_one_ulp_either_side_agree_to_the_declared_continuity(degree, continuity):
    knots = np.array([-0.7, -0.3, 0.1, 0.15, 0.9])
    smoothness = {"degree": degree, "continuity": continuity}
    inputs = {"a": {"knots": knots.tolist(), **smoothness}, "b": {"range": [0, 1], **smoothness}}
    version = random_version({"inputs": inputs, "outputs": {"y": "s(a, b) + b*s(a)"}})
    at = version.evaluate(np.c_[knots, np.full(5, 0.4)])
    for direction in (-np.inf, np.inf):
        beside = version.evaluate(np.c_[np.nextafter(knots, direction), np.full(5, 0.4)])
        np.testing.assert_allclose(beside.value, at.value, rtol=0, atol=1e-13)
        smooth = slice(0 if continuity else 1, None)  # along the knot, the derivative is always continuous
        np.testing.assert_allclose(beside.jacobian[..., smooth], at.jacobian[..., smooth], rtol=0, atol=1e-11)


def test_rounding_at_the_edge_of_a_range_is_inside():
    version = random_version({"inputs": {"u": {"range": [0, 0.3]}}, "outputs": {"y": "s(u)"}})
    edge, rounded = version.evaluate([0.3]), version.evaluate([0.1 + 0.2])
    assert edge.inside and rounded.inside and not version.evaluate([0.3 + 1e-12]).inside
    np.testing.assert_allclose(rounded.value, edge.value, rtol=1e-13)
    np.testing.assert_allclose(rounded.jacobian, edge.jacobian, rtol=1e-13)


def test_a_line_held_in_a_spline_goes_on_beyond_its_range():
    version = random_version({"inputs": {"u": {"range": [-1, 1]}}, "outputs": {"y": "s(u)"}})
    knots = knot_vector(version.layout.terms[0].term.axes[0])
    greville = np.convolve(knots[1:-1], np.ones(3) / 3, "valid")
    estimate = msgspec.structs.replace(version, coefficients=2 * greville, affine=np.zeros((1, 2))).evaluate([1.1])
    assert (estimate.value[0], estimate.jacobian[0, 0]) == pytest.approx((2.2, 2.0), abs=1e-14)
    assert not estimate.inside


@pytest.mark.parametrize(("low", "high"), [(0, 1e-25), (-1e29, 1e29), (1e9, 1e9 + 1)])
def test_ranges_of_any_scale_keep_their_accuracy(low, high):
    version = random_version({"inputs": {"u": {"range": [low, high], "degree": 7}}, "outputs": {"y": "s(u)"}})
    x = random_points(version, 50, spread=1.1)
    np.testing.assert_allclose(version.evaluate(x).value, reference.value(version, x), rtol=0, atol=1e-13)


def test_a_point_gets_the_same_bits_alone_and_anywhere_in_a_batch():
    version = random_version(MIXED, faulty=True)
    x = random_points(version, 131, spread=1.2)
    batch, alone = version.evaluate(x), [version.evaluate(point) for point in x]
    np.testing.assert_array_equal(batch.value, [estimate.value for estimate in alone])
    np.testing.assert_array_equal(batch.jacobian, [estimate.jacobian for estimate in alone])
    np.testing.assert_array_equal(batch.inside, [estimate.inside for estimate in alone])
    np.testing.assert_array_equal(batch.inside, ((x >= version.layout.low) & (x <= version.layout.high)).all(axis=1))


def test_a_sorted_batch_comes_back_in_the_callers_order():
    version = random_version(dense((3, 3, 3, 3), cells=8))
    x = random_points(version, 3001, spread=1.1)
    assert version.layout.size >= LARGE_MODEL and visiting_order(version.layout, x) is not None
    whole, parts = version.evaluate(x), [version.evaluate(part) for part in np.array_split(x, 5)]
    for name in ("value", "jacobian", "inside"):
        np.testing.assert_array_equal(getattr(whole, name), np.concatenate([getattr(part, name) for part in parts]))


def test_a_model_with_no_splines():
    version = random_version({"inputs": {"a": {"range": [0, 2]}}, "outputs": {"y": "a"}})
    assert version.evaluate([3.0]).value == pytest.approx(version.affine @ [1, 2])
