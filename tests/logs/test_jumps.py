"""The jumps between cells, against separate polynomial fits, and what they say of a grid."""

import numpy as np
import pytest
from scipy.interpolate import make_lsq_spline

from loftline import read_spec
from loftline.report.jumps import find_jumps


def jumps_left_by(cells, rows):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, rows)
    y = np.sin(14 * x) + 0.02 * random.normal(size=rows)
    knots = np.repeat(np.linspace(0, 1, cells + 1), [4, *[2] * (cells - 1), 4])
    residuals = y - make_lsq_spline(np.sort(x), y[np.argsort(x)], knots)(x)
    spec = read_spec({"inputs": {"a": {"range": [0, 1], "cells": cells}}, "outputs": {"y": "s(a)"}})
    (found,) = find_jumps(spec, x[:, None], y[:, None], residuals[:, None])
    return x, y, found


def test_a_jump_is_the_step_between_each_cells_own_cubic():
    x, y, found = jumps_left_by(3, 3000)
    own = [np.polyfit(x[inside], y[inside], 3) for inside in (x // (1 / 3) == cell for cell in range(3))]
    steps = [np.polyval(own[k] - own[k - 1], k / 3) for k in (1, 2)]
    np.testing.assert_allclose(found.at_knots, np.abs(steps), rtol=1e-3)


@pytest.mark.parametrize(
    ("cells", "rows", "verdict"), [(3, 3000, "too coarse"), (16, 3000, "suits the data"), (40, 400, "too fine")]
)
def test_jumps_judge_the_grid(cells, rows, verdict):
    found = jumps_left_by(cells, rows)[2]
    assert found.verdict == verdict
    assert (found.at_knots > found.limits).any() == (verdict == "too coarse")
