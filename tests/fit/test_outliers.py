"""Wild rows are rejected, and real features are not."""

import numpy as np
import pytest

from loftline.fit import problem
from tests.fit.cases import Fit, flight, rms, scattered, spec, wave


def noisy(path, count=3000):
    rng = np.random.default_rng(0)
    x = path(rng, count)
    return x, wave(x) + 0.05 * rng.normal(size=count)


@pytest.mark.parametrize("cells", [4, 20])
@pytest.mark.parametrize("size", [1.0, 1e3, 1e99])
def test_spikes_in_y(cells, size):
    x, y = noisy(scattered)
    y[::20] += size
    fit = Fit(spec("s(a, b)", cells), x, y)
    assert fit.rejected.tolist() == list(range(0, len(x), 20)) and fit.report.rejected[0] == 150
    assert rms(fit(x) - wave(x)) < 0.01


@pytest.mark.parametrize("cells", [4, 20])
@pytest.mark.parametrize("value", [8.0, -1e3, 1e99])
def test_spikes_in_x(cells, value):
    x, y = noisy(scattered)
    logged = x.copy()
    logged[::50] = value
    fit = Fit(spec("s(a, b)", cells), logged, y)
    assert set(fit.rejected) <= set(range(0, len(x), 50))
    assert rms(fit(x) - wave(x)) < 0.01


def test_a_glitch_within_the_range_does_not_flatten_a_slope():
    rng = np.random.default_rng(1)
    x = flight(rng, 5000) * [1, 0.02]
    y = x[:, 0] + 20 * x[:, 1] + 0.05 * rng.normal(size=len(x))
    x[::500, 1] = 0.8
    fit = Fit(spec("a + b"), x, y)
    assert fit.solution.parameters[2] == pytest.approx(20, rel=0.02)
    assert len(fit.rejected) == 10


@pytest.mark.parametrize("size", [1.0, 1e6])
def test_a_burst_is_rejected_whole(size):
    x, y = noisy(flight, 6000)
    y[4000:4100] += size
    assert Fit(spec("s(a, b)"), x, y).rejected.tolist() == list(range(4000, 4100))


def test_rows_beyond_one_chunk_are_treated_alike(monkeypatch):
    x, y = noisy(flight)
    y[7::100] -= 2
    whole = Fit(spec("s(a, b)"), x, y)
    monkeypatch.setattr(problem, "CHUNK_ROWS", 700)
    chunked = Fit(spec("s(a, b)"), x, y)
    assert chunked.rejected.tolist() == whole.rejected.tolist() == list(range(7, len(x), 100))
    assert chunked(x) == pytest.approx(whole(x), abs=1e-6)


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize("cells", [4, 16])
@pytest.mark.parametrize(
    "feature",
    [lambda x: 1.0 * (x[:, 0] > 0.13), lambda x: np.exp(-100 * np.square(x - 0.2).sum(axis=1))],
    ids=["step", "bump"],
)
def test_sharp_features_are_kept(feature, cells, noise):
    rng = np.random.default_rng(2)
    x = scattered(rng, 3000)
    y = feature(x) + noise * rng.normal(size=len(x))
    assert len(Fit(spec(f"s(a, b, cells=({cells}, 8))"), x, y).rejected) <= 2


def test_a_lone_doublet_in_cruise_is_kept():
    rng = np.random.default_rng(3)
    x = flight(rng, 10_000) * [0.01, 0]
    x[5000:5030, 1], x[5030:5060, 1] = 0.5, -0.5
    fit = Fit(spec("s(a) + b"), x, x.sum(axis=1) + 0.005 * rng.normal(size=len(x)))
    assert not len(fit.rejected)
    assert fit.solution.parameters[2] == pytest.approx(1, rel=0.01)
