"""A clipped gyro is left out, and a signal that merely rests is not."""

import numpy as np
import pytest

import loftline
from loftline.conditioning import Conditioner
from tests.conditioning.rolls import error, flight, learnt, spec


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rate", [100, 500])
@pytest.mark.parametrize(("share", "quantum"), [(0.01, 1e-12), (0.04, 1e-3), (0.15, 1e-12)])
def test_rows_at_a_rail_are_left_out_and_counted(seed, rate, share, quantum):
    x, y, t = flight(seed, seconds=30, rate=rate, lag=0.04, size=0.4)
    rails = np.quantile(y, [share / 2, 1 - share / 2])
    x[:, 0] = y[:, 0] = (y[:, 0].clip(*rails) / quantum).round() * quantum
    model = learnt(spec(lag=0.04), x, y, t)
    assert error(model) < 0.02
    assert not model.events
    assert 0.8 * share < model.dropped["rail"] / len(t) < 2 * share + 0.03


T = np.arange(6000) / 200
AT_REST = {
    "constant": lambda rng: np.full(len(T), 3.0),
    "a flickering last bit": lambda rng: (40 + 0.4 * rng.normal(size=len(T))).round(),
    "a few bits of noise": lambda rng: (40 + 3 * rng.normal(size=len(T))).round(),
    "rounded peaks": lambda rng: (2000 * np.sin(rng.uniform(1, 3) * T)).round(),
    "settling at its highest": lambda rng: (900 * -np.expm1(-rng.uniform(2, 9) * T)).round(),
    "a slow sensor, held": lambda rng: np.repeat(np.cumsum(rng.normal(size=len(T) // 4)), 4),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", AT_REST)
def test_a_resting_or_quantised_signal_has_no_rail(seed, kind):
    conditioner, y = Conditioner(loftline.read_spec(spec())), AT_REST[kind](np.random.default_rng(seed))
    conditioner.process(np.zeros((len(T), 2)), y[:, None], T)
    assert "rail" not in conditioner.take_dropped()
