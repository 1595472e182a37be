import sys

import pytest

from benchmarks.soak import soak


@pytest.mark.skipif(sys.platform != "linux", reason="a server reports its memory only on Linux")
def test_a_short_soak_learns_every_sample_and_reads_the_server():
    assert [reading.memory > 0 for reading in soak(1)] == [True]
