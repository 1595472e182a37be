import threading
import time
from contextlib import closing

import pytest

from loftline_service.hosting.pool import Pool


@pytest.mark.parametrize(("workers", "cores"), [(2, 2), (4, 8)])
def test_slow_turns_hold_up_nothing_while_a_worker_is_left(workers, cores):
    with closing(Pool(workers, cores)) as pool:
        for _ in range(3):  # from rest each time
            together = threading.Barrier(workers + 1)
            for _ in range(workers):
                pool.submit(lambda together=together: together.wait(20))
            together.wait(20)  # raises unless every turn is running at once
            time.sleep(0.05)


def test_a_queue_that_never_empties_brings_in_another_worker():
    seen, both = set(), threading.Event()

    def turn():
        seen.add(threading.get_ident())
        time.sleep(0.001)
        if len(seen) > 1:
            both.set()
        else:
            pool.submit(turn)

    with closing(Pool(2, cores=4)) as pool:
        pool.submit(turn)
        pool.submit(turn)
        assert both.wait(20)


def test_it_closes_just_after_a_slow_turn():
    for _ in range(5):
        pool, done = Pool(4, cores=8), threading.Event()
        pool.submit(lambda done=done: (time.sleep(0.05), done.set()))
        done.wait()
        closer = threading.Thread(target=pool.close, daemon=True)
        closer.start()
        closer.join(20)
        assert not closer.is_alive()
