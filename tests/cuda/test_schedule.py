import numpy as np
import pytest

from loftline.cuda import schedule
from loftline.dab.plan import describe
from tests.dab.reference import CASES, random_axes

LARGE = [[(2, degree, (degree - 1) // 2)] * rank for degree, rank in [(3, 4), (3, 5), (3, 6), (2, 7), (5, 4), (7, 3)]]


def accesses(plan):
    """Each stage's shared-memory addresses as (instructions, threads), with -1 for a thread that is idle."""
    for first, end, stride, shared in plan.stages:
        places, members = plan.jobs[[schedule.PLACE, schedule.MEMBER], first:end]
        rows = np.arange(-shared, max(shared, 1)) * stride
        yield np.where(members == schedule.IDLE, -1, places + np.r_[rows, rows + plan.size][:, None])


def build(case):
    return schedule.build_schedule(describe(random_axes(np.random.default_rng(0), case)).axes, False)


@pytest.mark.parametrize("case", [*filter(None, CASES), *LARGE], ids=str)
def test_no_access_has_a_bank_conflict_or_a_race(case):
    plan = build(case)
    for addresses in accesses(plan):
        used = addresses[addresses >= 0]
        assert len(set(used)) == len(used) and used.max() < 2 * plan.size
        # There are 32 banks of 4 bytes, and a warp's 8-byte accesses are served in two halves.
        halves = addresses.reshape(-1, 16)
        banks = np.where(halves >= 0, 2 * halves % 32, -1 - np.arange(16))
        assert np.diff(np.sort(banks)).all()


@pytest.mark.parametrize("rank", range(1, 6))
def test_cubic_vertices_share_a_block_fit_in_shared_memory_and_keep_threads_busy(rank):
    plan = build([(2, 3, 1)] * rank)
    assert plan.group == 4 ** (5 - rank)
    assert 2 * 8 * plan.size < 24 << 10
    assert (plan.jobs[schedule.MEMBER] != schedule.IDLE).mean() > 0.8
