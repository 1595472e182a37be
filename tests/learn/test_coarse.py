"""The coarse level, against dense least squares on SciPy's B-splines."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import loftline
from loftline.basis.layout import Layout
from loftline.learn.coarse import kalman
from loftline.learn.coarse.basis import CoarseBasis, basis_size
from loftline.learn.coarse.equations import Equations
from loftline.learn.coarse.prolongation import add_prolonged, build_prolongation
from loftline.learn.columns import place_columns
from loftline.learn.tuning import COARSE_SIZE, PAIR_ROOM, SHAPE_DRIFT
from tests.learn.reference import design_matrix
from tests.learn.systems import dense


def random_spec(rng):
    inputs = {}
    for name in "abcdef":
        degree, knots = int(rng.integers(1, 6)), np.sort(np.r_[-1, 2, rng.uniform(-1, 2, rng.integers(0, 9))])
        continuity = int(rng.integers((degree + 1) // 2))
        inputs[name] = {"knots": knots.tolist(), "degree": degree, "continuity": continuity}
    terms = []
    for rank in rng.choice([1, 2, 2, 3], rng.integers(1, 12)):
        terms.append(f"{rng.choice(['', 'a*', 'f*b*'])}s({', '.join(np.sort(rng.permutation(list(inputs))[:rank]))})")
    terms += ["c*d", "s(a, b, c, d, e, cells=1, degree=3, continuity=1)"][: rng.integers(3)]
    return loftline.read_spec({"inputs": inputs, "outputs": {"y": " + ".join(dict.fromkeys(terms))}})


@pytest.mark.parametrize("seed", range(25))
def test_the_coarse_level_is_small_and_lies_within_the_spline_exactly(seed):
    rng = np.random.default_rng(seed)
    basis = CoarseBasis(Layout(spec := random_spec(rng)))
    (size,), head, x = basis.sizes, 1 + len(spec.slopes[0]), rng.uniform(-1, 2, (40, 6))
    assert size <= PAIR_ROOM * COARSE_SIZE and size == head + basis_size(basis.describe(0))
    parameters, fine = rng.normal(size=size), np.zeros(basis.fine.size)
    add_prolonged(build_prolongation(basis), 0, parameters, fine)
    expected = design_matrix(basis.layout.spec, x) @ parameters
    np.testing.assert_allclose(design_matrix(spec, x) @ np.r_[parameters[:head], fine], expected, atol=1e-10)


@pytest.mark.parametrize(("rank", "cells"), [(1, 5000), (2, 9), (2, 300), (3, 40), (4, 3), (7, 1)])
def test_any_spline_keeps_a_few_hundred_coarse_parameters(rank, cells):
    assert 100 < CoarseBasis(Layout(loftline.read_spec(dense(rank, cells)))).sizes[0] <= PAIR_ROOM * COARSE_SIZE


def new_equations(rng, rows):
    """With that many random rows, whose targets are in the last column."""
    basis = CoarseBasis(Layout(loftline.read_spec(dense(2, 2))))
    (place,) = place_columns(basis)
    equations = Equations(basis.layout, 0, place, np.zeros(place["size"]))
    return equations, rng.normal(size=(rows, place["size"] + 1))


def test_a_solve_is_bayesian_regression_on_the_summed_and_the_held_rows():
    equations, rows = new_equations(rng := np.random.default_rng(0), 60)
    equations.add(rows[:50])
    equations.centre[:], root = rng.normal(size=len(equations.centre)), rng.normal(size=equations.extra.shape)
    equations.extra[:] = root @ root.T + np.eye(len(root))
    prior = block_diag(4 * prior_covariance(equations, equations.strengths), equations.extra)
    mean, _ = equations.solve(rows[50:], 2.0, 1, covariance := np.empty_like(prior))
    design, target = rows[:, :-1], rows[:, -1]
    gain = prior @ design.T @ np.linalg.inv(design @ prior @ design.T + np.eye(len(rows)))
    np.testing.assert_allclose(mean, equations.centre + gain @ (target - design @ equations.centre), atol=1e-5)
    np.testing.assert_allclose(covariance, prior - gain @ design @ prior, atol=1e-5)


def prior_covariance(equations, strengths):
    blocks = []
    for block in equations.prior.blocks:
        shapes = np.eye(len(block.features)) if not block.analysis else np.ones((1, 1))
        for analysis in block.analysis:
            shapes = np.kron(shapes, np.linalg.inv(analysis))
        blocks.append(shapes * equations.prior.variances(block, strengths) @ shapes.T)
    return block_diag(*blocks)


def test_rank_one_updates_are_those_of_a_kalman_filter():
    rng, places = np.random.default_rng(0), place_columns(CoarseBasis(Layout(loftline.read_spec(dense(1, 4)))))
    state, size = kalman.new_kalman(places), places["size"][0]
    root = rng.normal(size=(size, size))
    mean, covariance = rng.normal(size=size), root @ root.T
    state.mean[:size], first = mean, covariance.ravel().copy()
    for _ in range(8):
        row, target, weight = rng.normal(size=size) * (rng.random(size) < 0.6), rng.normal(), rng.uniform(1, 5)
        state.gathered[: size + 1], state.tracks["weight"] = weight * np.append(row, target), weight
        kalman.update(state, 0, kalman.measure(state, first, 0), 1.0)
        gain = covariance @ row / (row @ covariance @ row + 1 / weight)
        mean, covariance = mean + gain * (target - row @ mean), covariance - np.outer(gain, row @ covariance)
    pending = state.pending[:, :size]
    np.testing.assert_allclose(state.mean[:size], mean, atol=1e-10)
    np.testing.assert_allclose(first.reshape(size, size) - pending.T @ pending, covariance, atol=1e-10)


def test_inflation_adds_the_drifts_covariance_and_keeps_the_mean():
    equations, rows = new_equations(rng := np.random.default_rng(0), 200)
    equations.add(rows)
    own, mean = equations.basis, rng.normal(size=len(equations.centre))
    drift = 0.3 * prior_covariance(equations, np.zeros_like(equations.strengths))
    drift[equations.head :, equations.head :] *= SHAPE_DRIFT
    equations.inflate(mean, 0.3)
    gram, before = equations.sums[own, own], np.linalg.inv(rows[:, own].T @ rows[:, own])
    np.testing.assert_allclose(gram, np.linalg.inv(before + drift), atol=1e-7)
    np.testing.assert_allclose(np.linalg.solve(gram, equations.sums[-1, own]), mean[own], atol=1e-7)


def test_forgetting_the_loop_integrates_its_parameters_out():
    inputs = {"u": {"range": [0, 1], "control": True}, "shake": {"range": [0, 1], "instrument": True}}
    basis = CoarseBasis(Layout(loftline.read_spec({"inputs": inputs, "outputs": {"y": "u"}})))
    (place,), rng = place_columns(basis), np.random.default_rng(0)
    equations, size = Equations(basis.layout, 0, place, rng.normal(size=place["size"])), place["size"]
    equations.add(rng.normal(size=(40, size + 1)) @ rng.normal(size=(size + 1, size + 1)))
    no_rows, before, after = np.zeros((0, size + 1)), np.empty((size, size)), np.empty((size, size))
    mean, _ = equations.solve(no_rows, 1.0, 1, before)
    equations.forget_feedback()
    kept, _ = equations.solve(no_rows, 1.0, 1, after)
    assert mean[-1] != 0 and kept[-1] == 0
    np.testing.assert_allclose(kept[:2], mean[:2], rtol=1e-4)
    np.testing.assert_allclose(after[:2, :2], before[:2, :2], rtol=1e-4)
