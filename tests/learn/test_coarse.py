"""The coarse level, against dense least squares on SciPy's B-splines."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import loftline
from loftline.basis.layout import Layout
from loftline.basis.row import Row
from loftline.learn.coarse import kalman
from loftline.learn.coarse.basis import CoarseBasis, basis_size
from loftline.learn.coarse.equations import Equations
from loftline.learn.coarse.prolongation import add_prolonged, build_prolongation
from loftline.learn.tuning import COARSE_SIZE, PAIR_ROOM, SHAPE_DRIFT
from tests.core.test_learning import dense
from tests.learn.reference import design_matrix, parts_of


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


def test_its_equations_are_those_of_what_the_detail_leaves_and_a_solve_gives_their_optimum():
    rng = np.random.default_rng(0)
    x = rng.random((3000, 2))
    y = np.sin(3 * x[:, 0]) + np.tanh(60 * (x[:, 1] - 0.4)) + 0.05 * rng.normal(size=len(x))
    model = loftline.Model(dense(2, 30))
    model.learn(x, y)
    (estimator := parts_of(model).estimator).commit()
    saved = model._learner.arrays()
    count, (equations,) = len(saved["model/samples/x"]), estimator.solver.equations
    rows, weight = design_matrix(estimator.basis.layout.spec, x[:count]), saved["model/samples/weight"][:count, 0]
    detail = saved["model/samples/detail"][:count, 0]
    left = y[:count] - saved["model/offsets"][0, 0] - detail
    assert detail.std() > 0.01 and count > 2800
    np.testing.assert_allclose(saved["model/equations/0/gram"], rows.T * weight @ rows, atol=1e-9)
    np.testing.assert_allclose(saved["model/equations/0/moment"], rows.T @ (weight * left), atol=1e-8)
    np.testing.assert_allclose(saved["model/equations/0/totals"], [weight.sum(), weight @ left**2])

    prior, noise, covariance = (
        prior_covariance(equations, equations.strengths),
        equations.noise[0],
        np.empty_like(rows.T @ rows),
    )
    posterior = equations.solve(equations.information, 2.0, 1.5, 0.0, 1, covariance)
    precision = rows.T * weight @ rows + 1.5 * noise * np.linalg.inv(4 * prior)
    np.testing.assert_allclose(
        rows @ posterior.mean, rows @ np.linalg.solve(precision, rows.T @ (weight * left)), atol=1e-6
    )


def prior_covariance(equations, strengths):
    blocks = []
    for block in equations.prior.blocks:
        shapes = np.eye(len(block.features)) if not block.analysis else np.ones((1, 1))
        for analysis in block.analysis:
            shapes = np.kron(shapes, np.linalg.inv(analysis))
        blocks.append(shapes * equations.prior.variances(block, strengths) @ shapes.T)
    return block_diag(*blocks)


def test_rank_one_updates_are_those_of_a_kalman_filter():
    rng, size = np.random.default_rng(0), 13
    root = rng.normal(size=(size, size))
    mean, covariance = rng.normal(size=size), root @ root.T
    state, first = kalman.new_kalman([size], mean.copy()), covariance.ravel().copy()
    state.tracks["unit"] = 1.0
    for _ in range(8):
        row, target, weight = rng.normal(size=size) * (rng.random(size) < 0.6), rng.normal(), rng.uniform(1, 5)
        state.block_row[:], state.tracks["weight"], state.tracks["target"] = weight * row, weight, weight * target
        kalman.update(state, 0, *kalman.measure(state, first, 0, Row(np.zeros(size + 3, np.int64), np.zeros(size + 3))))
        gain = covariance @ row / (row @ covariance @ row + 1 / weight)
        mean, covariance = mean + gain * (target - row @ mean), covariance - np.outer(gain, row @ covariance)
    np.testing.assert_allclose(state.mean, mean, atol=1e-10)
    np.testing.assert_allclose(first.reshape(size, size) - state.pending.T @ state.pending, covariance, atol=1e-10)


def test_inflation_adds_the_drifts_covariance_and_keeps_the_mean():
    rng, equations = np.random.default_rng(0), Equations(Layout(loftline.read_spec(dense(2, 2))), 0)
    rows = rng.normal(size=(200, equations.prior.size))
    equations.information.gram[:], mean = rows.T @ rows, rng.normal(size=equations.prior.size)
    drift = prior_covariance(equations, np.zeros_like(equations.strengths)) * 0.3 / 0.1
    drift[equations.head :, equations.head :] *= SHAPE_DRIFT
    equations.inflate(mean, 0.3, 0.1)
    gram, moment, _ = equations.information
    np.testing.assert_allclose(gram, np.linalg.inv(np.linalg.inv(rows.T @ rows) + drift), atol=1e-8)
    np.testing.assert_allclose(np.linalg.solve(gram, moment), mean, atol=1e-7)
