"""A fit as users reach it: through a model, which serves it and goes on learning."""

import numpy as np
import pytest

import loftline
from tests.fit.cases import Fit, flight, rms, spec, wave


@pytest.mark.parametrize("cells", [4, 20])
def test_the_model_serves_the_fit_and_learns_on_unharmed_by_wild_rows(cells):
    rng = np.random.default_rng(0)
    x = flight(rng, 5000)
    logged, y = x.copy(), wave(x) + 0.05 * rng.normal(size=len(x))
    logged[100], logged[900, 0], y[2000], y[3000] = 1e99, -50, 1e99, 5
    model = loftline.Model(spec("s(a, b)", cells))
    assert model.fit(logged[:4000], y[:4000]).rejected[0] == 4
    fit = Fit(model.spec, logged[:4000], y[:4000])
    assert model.evaluate(x).value[:, 0] == pytest.approx(fit(x), abs=1e-9)
    model.learn(x[4000:], y[4000:])
    assert rms(model.evaluate(x).value[:, 0] - wave(x)) < 0.02
    assert np.isfinite(model.assess(x).jacobian_std).all()
