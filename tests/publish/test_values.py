import numpy as np
import pytest

from tests import reference
from tests.versions import MIXED, random_points, random_version


@pytest.mark.parametrize("faulty", [False, True])
def test_values_match_scipy_and_jacobians_match_differences_inside_and_beyond_the_ranges(faulty):
    version = random_version(MIXED, faulty=faulty)
    x = random_points(version, 101, spread=1.3)
    estimate = version.evaluate(x)
    np.testing.assert_allclose(estimate.value, reference.value(version, x), rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(estimate.jacobian, reference.jacobian(version, x), rtol=1e-6, atol=1e-5)
