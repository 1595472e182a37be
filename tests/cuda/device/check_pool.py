from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loftline import LoftlineError, Model, dab
from loftline.cuda import passes, worker
from loftline.dab import smoother as pool
from loftline.spec import Axis
from tests.dab.reference import CASES, Problem

FEW = [[], [(3, 3, 1)], [(2, 2, 0), (2, 3, 1)], [(4, 5, 2)]]


@pytest.fixture(scope="module")
def on_gpu():
    return dab.Smoother(backend="cuda")


def run(smoother, problem, vertices=None, feed_back=True):
    local, reduced = problem.local.copy(), np.full_like(problem.reduced, np.nan)
    smoother.run(
        problem.plan, local, problem.weights, problem.vertices if vertices is None else vertices, reduced, feed_back
    )
    return local, reduced


def assert_whole_pass(smoother, problem):
    local, reduced = run(smoother, problem)
    assert_allclose(reduced, problem.reduced, rtol=1e-10, atol=1e-10)
    assert_allclose(local, problem.smooth, rtol=1e-10, atol=1e-10)


def test_whole_pass_matches_the_reference(on_gpu):
    assert_whole_pass(on_gpu, Problem(CASES))
    assert (on_gpu.last_backend, on_gpu.failures) == ("cuda", 0)


@pytest.mark.parametrize("feed_back", [True, False])
def test_only_the_vertices_given_change(on_gpu, feed_back, monkeypatch):
    monkeypatch.setattr(worker, "BATCH_COEFFICIENTS", 30)
    problem = Problem(FEW)
    some = np.random.default_rng(0).permutation(problem.vertices)[:12]
    (local, reduced), expected = run(on_gpu, problem, some, feed_back), run(dab.Smoother(), problem, some, feed_back)
    assert_allclose(local, expected[0], rtol=0, atol=1e-12)
    assert_allclose(reduced, expected[1], rtol=0, atol=1e-12)
    assert_array_equal(run(on_gpu, problem, some[:0])[0], problem.local)
    assert on_gpu.failures == 0


def test_a_model_learns_the_same_on_either_back_end(on_gpu):
    spec = {"inputs": {"a": {"range": [-1.0, 1.0], "cells": 3}}, "outputs": {"y": "s(a)"}}
    x = np.random.default_rng(0).uniform(-1, 1, (100, 1))
    models = Model(spec, smoother=on_gpu), Model(spec, backend="numba")
    on_gpu.last_backend = None
    for model in models:
        model.learn(x, np.sin(3 * x))
    assert (on_gpu.last_backend, on_gpu.failures) == ("cuda", 0)
    assert_allclose(models[0].evaluate(cupy.asarray(x)).value.get(), models[1].evaluate(x).value, atol=1e-8)


def test_threads_share_one_gpu(on_gpu):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda seed: assert_whole_pass(on_gpu, Problem(FEW, seed)), range(3)))
    assert on_gpu.failures == 0


def test_bus_traffic_follows_the_change_and_not_the_model(on_gpu, simulated):
    if not simulated:
        pytest.skip("only the stand-in counts bytes")
    traffic = []
    for cells in (4, 4, 200):
        plan = dab.plan_passes([((Axis(0, tuple(range(cells + 1)), 3, 1),) * 2, 0, 0, 0)])
        before, size = cupy.bus.bytes, 16 * cells**2
        on_gpu.run(plan, np.ones(size), np.ones(cells**2), np.array([cells + 2]), np.ones(size), True)
        traffic.append(cupy.bus.bytes - before)
    assert 2 * 16 * 8 < traffic[1] == traffic[2] < 4 * 16 * 8


@pytest.mark.parametrize("good_launches", [0, 2])
def test_an_error_in_mid_pass_loses_nothing(good_launches, monkeypatch, caplog):
    smoother, launch, launches = dab.Smoother(backend="cuda"), passes.launch, []

    def launch_then_fail(*arguments):
        launch(*arguments)
        launches.append(1)
        if len(launches) > good_launches:
            raise RuntimeError("uncorrectable ECC error")

    monkeypatch.setattr(passes, "launch", launch_then_fail)
    for _ in range(2):
        assert_whole_pass(smoother, Problem(FEW))
        assert (smoother.last_backend, smoother.failures, len(launches)) == ("numba", 1, good_launches + 1)
    assert "ECC" in smoother.last_failure
    assert "ECC" in caplog.text


def test_a_gpu_that_gets_the_wrong_answer_is_never_used(monkeypatch):
    monkeypatch.setattr(passes, "launch", lambda *arguments: None)
    with pytest.raises(LoftlineError, match="start-up check"):
        dab.Smoother(backend="cuda")
    monkeypatch.setattr(pool, "AUTO_GPU_COEFFICIENTS", 1)
    smoother = dab.Smoother()
    assert_whole_pass(smoother, Problem(FEW))
    assert (smoother.last_backend, smoother.failures) == ("numba", 1)


def test_with_no_gpu_cuda_is_an_error_and_auto_is_not(monkeypatch):
    def no_device():
        raise cupy.cuda.runtime.CUDARuntimeError(100)

    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", no_device)
    with pytest.raises(LoftlineError, match="no NVIDIA GPU"):
        dab.Smoother(backend="cuda")
    monkeypatch.setattr(pool, "AUTO_GPU_COEFFICIENTS", 1)
    assert dab.Smoother().failures == 0


def test_auto_sends_only_large_passes_once_it_has_a_threshold(monkeypatch):
    monkeypatch.setattr(pool, "AUTO_GPU_COEFFICIENTS", 100)
    smoother, problem = dab.Smoother(), Problem(FEW)
    assert_whole_pass(smoother, problem)
    assert smoother.last_backend == "cuda"
    run(smoother, problem, problem.vertices[:5])
    assert smoother.last_backend == "numba"
