import numpy as np
import pytest

from loftline import read_spec
from loftline.density import Coverage

pytest.importorskip("jsbsim")

from benchmarks.coverage import auc, thin
from benchmarks.sorties import SPEC, sortie


def test_coverage_tells_a_second_sortie_from_its_shuffled_copy():
    flown, second = sortie(0), thin(sortie(1, 300), 2000)
    shuffled = np.random.default_rng(0).permuted(second, axis=0)
    coverage = Coverage(read_spec(SPEC))
    coverage.update(flown)
    cruise = flown[0] + 0.01 * flown.std(axis=0) * np.random.default_rng(0).standard_normal((200_000, 9))
    for more in (cruise[:0], cruise):
        coverage.update(more)
        at = coverage.view().at
        assert auc(at(second), at(shuffled)) > 0.95
        assert np.quantile(at(flown), 0.01) > 0.8
        assert np.median(at(second)) > 0.5 and np.median(at(shuffled)) < 0.01
