import sys
from contextlib import ExitStack

import pytest

from benchmarks.soak import FLYING, leaks, soak, visit
from loftline_client import Client

SOUND = 4  # the last second before the leak is planted


@pytest.mark.skipif(sys.platform != "linux", reason="a server reports its memory only on Linux")
def test_a_short_soak_is_flat_until_a_leak_is_planted(monkeypatch):
    # Otherwise glibc keeps tens of freed MiB, which only a long run averages out.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")
    with ExitStack() as left_open:

        def visitor(url, second, copy):
            if second <= SOUND:
                return visit(url, second, copy)
            for k in range(6):
                left_open.enter_context(Client(url)).checkpoint(FLYING[0], f"kept-{k}")

        readings = soak(SOUND + 2, paced=False, visitor=visitor)
    # A young model's memory takes single steps, so some stretch is flat. With a leak, none is.
    assert not all(leaks(readings[k], readings[k + 2]) for k in range(SOUND - 1))
    assert set(leaks(readings[SOUND], readings[-1])) == {"memory", "descriptors"}
