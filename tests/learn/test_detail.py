"""The detail: ADAM's step, its variance, what it adds to the coarse level, and passes in the background."""

import gc
import threading
import weakref

import numpy as np
import pytest
from scipy.stats import binom

import loftline
from loftline import dab
from loftline.basis.row import VALUE, locate
from loftline.learn import tuning
from loftline.learn.detail import adam, cells
from loftline.learn.detail.passes import CHANGED, COST, VERTICES
from tests.learn.reference import design_matrix, parts_of
from tests.learn.systems import dense

ONE_CELL = {"inputs": {name: {"range": [0, 1], "cells": 1} for name in "abu"}, "outputs": {"y": "u*s(a, b)"}}


def bernstein(u):
    return binom.pmf(np.arange(4), 3, u)


def test_a_step_is_adams_direction_at_the_cells_kalman_gain():
    rng, detail = np.random.default_rng(0), parts_of(loftline.Model(ONE_CELL)).work.levels.detail
    tables, ridge, visits, information = detail.design.tables, 0.02, 40.0, 13.0
    detail.cells.visits.weight[:], detail.cells.visits.information[:] = visits, information
    rate = 1 / (information / (4 * tuning.STEP_GAIN) + tuning.REPLAYS * ridge * 16)
    coefficients, first, second, power = np.zeros(16), 0, 0, 0
    for number, (x, y) in enumerate(zip(rng.random((30, 3)), rng.normal(size=30), strict=True), 1):
        locate(tables, x, detail.point)
        value, count = cells.mean(tables, detail.point, detail.cells.local, 0, x, np.ones(3), x[:0], detail.active)
        adam.step(detail.adam, detail.cells, tables.pieces, np.array([ridge]), detail.active, count, y - value, 1.0)

        features = x[2] * np.kron(bernstein(x[0]), bernstein(x[1]))
        error = y - features @ coefficients
        first += tuning.FIRST_MOMENT_RATE * (error * features - first)
        second += ((error * features) ** 2 - second) / number
        power += ((error * x[2]) ** 2 - power) / number
        move = rate * np.sqrt(power) * first / (np.sqrt(second) + tuning.EPSILON * np.sqrt(power) / 16)
        coefficients += move * min(1, abs(error / (move @ features)))
    np.testing.assert_allclose(detail.cells.local, coefficients, atol=1e-12)


def test_its_variance_joins_the_prior_and_the_samples_near_each_coefficient():
    rng, model = np.random.default_rng(0), loftline.Model(ONE_CELL | {"learning": {"polish": False}})
    x = rng.random((300, 3)) * [0.5, 1, 1]
    model.learn(x, x[:, 0] * x[:, 2] + 0.1 * rng.normal(size=len(x)))
    detail, information = parts_of(model).work.levels.detail, x[:, 2] ** 2
    assert detail.cells.visits.weight[0] == len(x)
    shares = np.kron(*(information @ bernstein(x[:, [k]]) for k in (0, 1))) / information.sum()
    for at in rng.random((5, 3)):
        locate(detail.design.tables, at, detail.point)
        arrays = detail.design.tables, detail.point, detail.cells.visits, np.array([0.7])
        squares = (at[2] * np.kron(bernstein(at[0]), bernstein(at[1]))) ** 2
        expected = 1 / (1 / (0.7 * squares.sum()) + 1 / (tuning.DETAIL_VARIANCE_MARGIN * 0.01 * squares @ (1 / shares)))
        assert cells.variance(*arrays, 0.01, 0, at, np.ones(3), VALUE) == pytest.approx(expected, rel=1e-3)


def ridge_line(x):
    return np.sin(3 * x[:, 0]) + 0.5 * np.tanh(50 * (x[:, 0] + 0.3 * x[:, 1] - 0.6))


@pytest.mark.parametrize("seed", range(3))
def test_it_learns_a_local_feature_that_least_squares_on_the_coarse_basis_cannot(seed):
    rng, model = np.random.default_rng(seed), loftline.Model(dense(2, 36))
    x, unseen = rng.random((20_000, 2)), rng.random((2000, 2))
    model.learn(x, y := ridge_line(x) + 0.03 * rng.normal(size=len(x)))
    coarse = parts_of(model).estimator.basis.layout.spec
    rows = design_matrix(coarse, x)
    best = design_matrix(coarse, unseen) @ np.linalg.solve(rows.T @ rows + 1e-6 * np.eye(rows.shape[1]), rows.T @ y)
    assert np.std(model.evaluate(unseen).value[:, 0] - ridge_line(unseen)) < 0.6 * np.std(best - ridge_line(unseen))
    assert model.events == ()


def test_a_finer_grid_than_the_truth_needs_costs_little():
    errors = np.zeros((4, 4))
    for seed, k in np.ndindex(errors.shape):
        rng, model = np.random.default_rng(seed), loftline.Model(dense(2, (6, 12, 48, 200)[k]))
        x, unseen = rng.random((6000, 2)), rng.uniform(0.05, 0.95, (1000, 2))
        model.learn(x, np.sin(3 * x).prod(axis=1) + 0.03 * rng.normal(size=len(x)))
        true = 3 * np.cos(3 * unseen[:, 0]) * np.sin(3 * unseen[:, 1])
        errors[seed, k] = np.std(model.evaluate(unseen).jacobian[:, 0, 0] - true)
    assert errors.mean(axis=0).max() < 1.3 * errors[:, 0].mean()


class HeldBack(dab.Smoother):
    """Its passes wait until they are let go."""

    def __init__(self):
        super().__init__()
        self.go, self.started = threading.Event(), 0

    def start(self, job):
        self.started += 1
        return super().start(lambda: (self.go.wait(30), job())[1])


def large_flight(rows):
    x = np.random.default_rng(0).random((rows, 5))
    return x, np.sin(3 * x).prod(axis=1)


def test_learning_goes_on_while_a_large_pass_waits_and_the_result_is_the_same():
    x, y = large_flight(1000)
    pool = HeldBack()
    slow, quick = loftline.Model(dense(5, 3), pool), loftline.Model(dense(5, 3), dab.Smoother(workers=2))
    slow.learn(x[:160], y[:160])
    before = slow.evaluate(x).value
    slow.learn(x[160:319], y[160:319])
    assert pool.started == 1 and not np.allclose(slow.evaluate(x).value, before)
    pool.go.set()
    slow.learn(x[319:], y[319:])
    quick.learn(x, y)
    assert pool.started == 6
    np.testing.assert_array_equal(slow.version.coefficients, quick.version.coefficients)


def test_a_correction_is_the_projection_of_the_old_coefficients_added_to_the_new():
    rng, updates = np.random.default_rng(0), parts_of(loftline.Model(dense(5, 3)))
    detail, background, shape = updates.work.levels.detail, updates.estimator.passes, (3,) * 5 + (4,) * 5
    detail.cells.local[:] = old = rng.normal(size=len(detail.cells.local))
    detail.passes.weights[:] = rng.uniform(1, 9, 3**5)
    detail.passes.vertices[:] = np.arange(4**5)
    detail.passes.counts[[CHANGED, VERTICES, COST]] = 0, 4**5, 1 << 20
    background.next_pass()
    detail.cells.local[:] += (steps := rng.normal(size=len(old)))
    background.fold()
    smooth = dab.project(old.reshape(shape), detail.passes.weights.reshape(shape[:5]))
    np.testing.assert_allclose(detail.cells.local, smooth.ravel() + steps, atol=1e-11)


def test_a_model_saved_with_a_pass_in_flight_goes_on_as_if_it_had_not_been(tmp_path):
    x, y = large_flight(700)
    straight, closed = loftline.Model(dense(5, 3)), dab.Smoother()
    straight.learn(x[:400], y[:400])
    straight.save(tmp_path / "model")
    closed.close()  # its passes then run on the caller's thread
    resumed = loftline.load(tmp_path / "model", closed)
    assert parts_of(resumed).estimator.passes.busy
    for model in (straight, resumed):
        model.learn(x[400:], y[400:])
    np.testing.assert_array_equal(resumed.version.coefficients, straight.version.coefficients)


def brisk(seed, rows):
    """Three inputs that cross a whole range in about a second, the last of them a control."""
    rng, t = np.random.default_rng(seed), np.arange(rows)[:, None, None] / 100
    return np.sin(2 * np.pi * (t * rng.uniform(0.1, 1.3, (3, 4)) + rng.random((3, 4)))).sum(axis=2) / 3.6


def stalling(x, gain=1.0):
    (a, b), u = x.T[:2], gain * x[:, 2]
    return np.sin(2 * a) + a * b / 2 + 0.3 * np.tanh(8 * (a - 0.4)) + u * (1 + 0.3 * a) + 0.3 * u**2


def cube(count):
    inputs = {name: {"range": [-1, 1], "cells": count, "control": name == "u"} for name in "abu"}
    return loftline.Model({"inputs": inputs, "outputs": {"y": "s(a, b, u)"}})


@pytest.mark.parametrize("count", [4, 10])
@pytest.mark.parametrize("seed", range(10, 13))
def test_a_coarse_level_too_stiff_for_the_truth_stays_near_it_and_a_reversal_is_found(count, seed):
    model, x, errors = cube(count), brisk(seed, 8000), []
    y = stalling(x, np.where(np.arange(len(x)) < 6000, 1, -1))
    for rows in np.split(np.arange(len(x)), 80):
        errors.append(np.sqrt(np.mean((model.evaluate(x[rows]).value[:, 0] - y[rows]) ** 2)))
        model.learn(x[rows], y[rows] + 0.01 * np.random.default_rng(rows[0]).normal(size=len(rows)))
    assert np.mean(errors[30:60]) < 0.1 and np.mean(errors[70:]) < 0.1
    assert [6000 < event.sample < 6300 for event in model.events] == [True]


def test_a_learner_that_is_replaced_is_freed_at_once():
    model = cube(4)
    model.checkpoint("empty")
    gc.disable()
    try:
        old = weakref.ref(parts_of(model).work.store.bucket)
        model.rollback("empty")
        assert old() is None
    finally:
        gc.enable()
