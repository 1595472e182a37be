"""Large outputs are fitted side by side."""

import threading

import numpy as np
import pytest

from loftline.basis.layout import Layout
from loftline.fit import cost
from tests.fit.cases import Fit, spec

LARGE = spec("s(a, b)", cells=20, z="s(a, b)")


@pytest.fixture
def rows(monkeypatch):
    monkeypatch.setattr(cost, "usable_cores", lambda: 2)
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1500, 2))
    return x, np.c_[np.sin(3 * x[:, 0]) * x[:, 1], x[:, 0] ** 2] + 0.05 * rng.normal(size=x.shape)


def test_threads_change_no_result_and_progress_rises_to_one(rows, monkeypatch):
    shares, threads = [], set()
    together = Fit(LARGE, *rows, lambda share: (shares.append(share), threads.add(threading.get_ident())))
    assert len(threads) == 2 and shares == sorted(shares) and shares[-1] == 1
    monkeypatch.setattr(cost, "usable_cores", lambda: 1)
    for ours, alone in zip(together.fitted.solutions, Fit(LARGE, *rows).fitted.solutions, strict=True):
        np.testing.assert_array_equal(ours.parameters, alone.parameters)


def test_an_error_on_one_thread_reaches_the_caller(rows):
    def give_up(share):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        Fit(LARGE, *rows, give_up)


@pytest.mark.usefixtures("rows")
def test_outputs_that_are_small_or_would_fill_memory_take_turns():
    assert cost.useful_threads(Layout(LARGE), 10_000) == 2
    assert cost.useful_threads(Layout(LARGE), 20_000_000) == 1
    assert cost.useful_threads(Layout(spec("s(a, b)", z="s(a, b)")), 10_000) == 1
