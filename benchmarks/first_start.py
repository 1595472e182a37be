"""From an empty kernel cache to a server's first reply, and the same with the cache filled.

python -m benchmarks.first_start
"""

import os
import tempfile
from time import perf_counter

from benchmarks.timing import print_table
from loftline.processes import usable_cores
from loftline_client import connect
from loftline_client.simulator import F16
from loftline_service.launch import local_service


def first_reply():
    """Seconds on the clock, and of the processors in the server and its children. Windows gives 0 for the second."""
    start, before = perf_counter(), os.times()
    with local_service(progress=print) as url, connect(url, "f16", spec=F16.instrumented_spec) as link:
        link.step([0.0] * len(link.spec.inputs), t=0.0)
        seconds = perf_counter() - start
    after = os.times()
    return seconds, after.children_user + after.children_system - before.children_user - before.children_system


def main():
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        rows = [[name, *first_reply()] for name in ("Empty", "Filled")]
    print_table(f"To the first reply, on {usable_cores()} cores", ["Cache", "Seconds", "Processor seconds"], rows)


if __name__ == "__main__":
    main()
