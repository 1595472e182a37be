import numpy as np
import pytest
from scipy.integrate import solve_ivp

from loftline.conditioning import Conditioner
from loftline.errors import SpecError
from loftline.spec import read_spec

INERTIA = np.array([[2.0, 0.1, -0.3], [0.1, 5.0, 0.2], [-0.3, 0.2, 6.0]])
BODY = {
    "outputs": ["Cl", "Cm", "Cn"],
    "inertia": INERTIA,
    "area": 0.5,
    "span": 2.0,
    "chord": 0.3,
    "dynamic_pressure": "qbar",
    "thrust_moments": {"Cm": "thrust"},
}


def spec_of(**changes):
    return read_spec(
        {
            "conditioning": {"cutoff_hz": 20},
            "rigid_body": BODY | changes,
            "inputs": {"thrust": {"range": [-9, 9]}, "u": {"range": [-1, 1]}, "qbar": {"range": [0, 300]}},
            "outputs": {"Cn": "u", "Cl": "u", "Cm": "u"},  # not in the order of the axes
        }
    )


def inputs(t):
    return np.stack([3 * np.cos(2 * t), np.sin(5 * t), 200 + 60 * np.sin(t)], axis=-1)


def tumble(t):
    def acceleration(t, rates):
        thrust, u, pressure = inputs(t)
        moment = pressure * 0.5 * np.array([2.0, 0.3, 2.0]) * [0.04, -0.5, 0.02] * u + [0, thrust, 0]
        return np.linalg.solve(INERTIA, moment - np.cross(rates, INERTIA @ rates))

    return solve_ivp(acceleration, (0, t[-1]), [2, -1, 1.5], t_eval=t, rtol=1e-9, atol=1e-10).y.T[:, [2, 0, 1]]


def test_gyros_become_the_coefficients_that_drove_them():
    t = np.arange(1000) * 0.002
    x, y, _ = Conditioner(spec_of()).process(inputs(t), tumble(t), t)
    np.testing.assert_allclose(y, x[:, [1]] * [0.02, 0.04, -0.5], atol=2e-5)


def test_rows_without_dynamic_pressure_are_not_learnt():
    t = np.arange(1000) * 0.002
    raw = inputs(t)
    raw[:300, 2], raw[500:600, 2] = 0, -1
    x, y, kept = Conditioner(spec_of()).process(raw, tumble(t), t)
    assert kept[0] > t[300]
    assert len(kept) > 220
    np.testing.assert_allclose(y, x[:, [1]] * [0.02, 0.04, -0.5], atol=2e-5)


def test_the_table_survives_a_round_trip():
    assert read_spec(spec_of().to_mapping()) == spec_of() != spec_of(area=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outputs": ["Cl", "Cl", "Cn"]}, "three of"),
        ({"dynamic_pressure": "qbr"}, "did you mean 'qbar'"),
        ({"thrust_moments": {"CX": "thrust"}}, "'CX'"),
        ({"thrust_moments": {"Cm": "engine"}}, "'engine' is not an input"),
        ({"inertia": -INERTIA}, "positive definite"),
        ({"inertia": np.triu(INERTIA)}, "symmetric"),
        ({"inertia": INERTIA * np.nan}, "finite"),
        ({"area": 0}, "area"),
        ({"wingspan": 3}, "wingspan"),
    ],
)
def test_a_wrong_table_is_named(change, message):
    with pytest.raises(SpecError, match=f"rigid_body: .*{message}"):
        spec_of(**change)
