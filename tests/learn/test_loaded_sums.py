"""Normal equations from a file must be ones that samples could have given."""

import numpy as np
import pytest

import loftline
from loftline.optimum.information import is_gram_matrix
from tests.learn.plant import SLOPES, new_model
from tests.learn.reference import parts_of


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e100, 1.7e308])
def test_sums_are_judged_alike_at_any_scale(scale):
    rows = np.random.default_rng(0).uniform(-1, 1, (3, 8))
    gram = rows.T @ rows / 3 * scale
    assert is_gram_matrix(gram)
    assert not is_gram_matrix(-gram)
    assert not is_gram_matrix(np.full((8, 8), -scale))


def test_rounding_in_a_learners_sums_does_not_spoil_its_file(tmp_path):
    model, x = new_model(), np.random.default_rng(0).uniform(-1, 1, (300, 3)) * [1, 1, 0]
    model.learn(x, x @ SLOPES)
    sums = parts_of(model).estimator.solver.equations[0].sums
    sums[3, 3] -= 1e-6 * sums.trace()  # along the control that has never moved
    model.save(tmp_path / "model")
    assert loftline.load(tmp_path / "model").evaluate(x[0]).jacobian[0, :2] == pytest.approx(SLOPES[:2], rel=0.01)
