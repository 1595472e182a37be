"""Normal equations from a file must be ones that samples could have given."""

import numpy as np
import pytest

from loftline.learn.coarse.equations import is_gram_matrix


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e100, 1.7e308])
def test_sums_are_judged_alike_at_any_scale(scale):
    rows = np.random.default_rng(0).uniform(-1, 1, (3, 8))
    gram = rows.T @ rows / 3 * scale
    assert is_gram_matrix(gram)
    assert not is_gram_matrix(-gram)
    assert not is_gram_matrix(np.full((8, 8), -scale))
