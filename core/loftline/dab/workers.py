"""How a pass is divided among threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from typing import TypeVar

import numpy as np

from loftline.arrays import Ints
from loftline.errors import InputError

Result = TypeVar("Result")

# Coefficients a worker: below this, waking a thread costs more than it saves.
MIN_SHARE = 1 << 17
MAX_WORKERS = 1024


def check_workers(workers: object) -> None:
    if isinstance(workers, bool) or not isinstance(workers, int | np.integer) or not 1 <= int(workers) <= MAX_WORKERS:
        raise InputError(f"workers is {workers!r}; it must be a whole number from 1 to {MAX_WORKERS}")


def divide(jobs: Ints, costs: Ints, workers: int) -> list[Ints]:
    """Runs of consecutive jobs, of about equal cost in coefficients."""
    ends = costs.cumsum()
    count = max(1, min(workers, int(costs.sum()) // MIN_SHARE))
    if count == 1:
        return [jobs]
    cuts = np.searchsorted(ends - costs // 2, ends[-1] * np.arange(1, count) // count)
    return [share for share in np.split(jobs, cuts) if len(share)]


def run_shares(pool: Executor, work: Callable[[Ints], Result], shares: Sequence[Ints]) -> list[Result]:
    """The caller takes the first share itself. Nothing is still running when this returns or raises."""
    others = [pool.submit(work, share) for share in shares[1:]]
    try:
        own = work(shares[0])
    finally:
        wait(others)
    return [own, *(job.result() for job in others)]
