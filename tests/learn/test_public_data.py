"""Real flights and real aerodynamic tables, where the folder of public data lies beside the repository."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks import real_data

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not beside the repository")


def test_the_crazyflie_is_learnt_from_its_raw_gyro():
    r2, gains, _ = real_data.crazyflie(DATA)
    assert r2 >= 0.82
    assert np.sign(gains).tolist() == [-1, -1, 1, 1]


def test_learn_ends_near_fit_on_short_stretches():
    gaps = real_data.learn_against_fit(DATA, seconds=5)
    assert np.mean(gaps < 1) > 0.8 and gaps.max() < 2


@pytest.mark.parametrize("case", real_data.T2_CASES)
def test_damage_to_the_t2_is_detected_and_relearnt(case):
    damage = real_data.t2_damage(DATA, case)
    assert damage.false_alarms == 0
    assert damage.delay < 1
    assert damage.error_after < 0.15 * damage.size
