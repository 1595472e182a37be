import numpy as np
import pytest
from scipy.optimize import lsq_linear

from loftline.errors import InputError
from loftline_client.controllers import allocate


@pytest.mark.parametrize("kind", ["plain", "weighted", "mixed units", "twins", "held", "unbounded", "tiny"])
def test_it_matches_scipys_bounded_least_squares(kind):
    random = np.random.default_rng(1)
    for _ in range(150):
        axes, controls = random.integers(1, 7), random.integers(2, 17)
        matrix, demand = random.normal(size=(axes, controls)), random.normal(size=axes) * random.choice([0.3, 3, 10])
        lower = random.uniform(-1, 0.2, controls)
        upper, free = lower + random.uniform(0.1, 2, controls), np.ones(controls, bool)
        weights = 10 ** random.uniform(0, 3 * (kind == "weighted"), axes)
        units = 10 ** random.uniform(-3, 3, controls) if kind == "mixed units" else 1e-6 if kind == "tiny" else 1
        if kind == "twins":
            matrix[:, 1] = matrix[:, 0]
        elif kind == "held":
            upper[0], free[0] = lower[0], False
        elif kind == "unbounded":
            lower[0], upper[:2] = -np.inf, np.inf
        left = demand - matrix[:, ~free] @ lower[~free]
        bounds = lower[free], upper[free]
        best = lsq_linear(weights[:, None] * matrix[:, free], weights * left, bounds, "bvls", tol=1e-14, max_iter=500).x
        ours = allocate(matrix / units, demand, lower * units, upper * units, weights)
        assert (lower * units <= ours).all() and (ours <= upper * units).all()
        np.testing.assert_allclose(matrix @ (ours / units) - demand, matrix[:, free] @ best - left, atol=1e-4)


def test_among_equally_good_controls_it_takes_the_smallest():
    matrix = np.random.default_rng(0).normal(size=(3, 8))
    matrix[:, 0] *= 1e-9
    np.testing.assert_allclose(allocate(matrix, [1, 2, 3], -9, 9), np.linalg.pinv(matrix) @ [1, 2, 3], atol=0.01)
    assert allocate(np.zeros((1, 2)), [1], [-1, 0.5], 1).tolist() == [0, 0.5]


def test_a_saturating_yaw_demand_leaves_a_hexacopter_its_roll():
    arms = np.arange(6) * np.pi / 3
    matrix = np.array([np.ones(6), np.sin(arms), np.cos(arms), 0.1 * (-1) ** np.arange(6)])
    met = matrix @ allocate(matrix, [3, 0.5, 0, 5], 0, 1, weights=[10, 100, 100, 1])
    np.testing.assert_allclose(met[:3], [3, 0.5, 0], atol=0.01)
    assert met[3] > 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"effectiveness": [1, 2]}, "effectiveness has shape"),
        ({"effectiveness": [[1, np.nan]]}, "effectiveness must be finite"),
        ({"demand": [1, 2]}, "demand has shape"),
        ({"demand": [np.inf]}, "demand must be finite"),
        ({"lower": [0, 2]}, "control 1 has the bounds 2.0 and 1.0"),
        ({"upper": [np.nan, 1]}, "control 0"),
        ({"weights": [-1]}, "must not be negative"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        allocate(**{"effectiveness": [[1, 2]], "demand": [1], "lower": 0, "upper": 1} | change)
