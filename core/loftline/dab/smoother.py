"""The pool that runs passes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.dab.plan import Plan, new_scratch
from loftline.dab.vertices import project_vertices
from loftline.errors import InputError

BACKENDS = ("auto", "numba", "cuda")

# Coefficients a worker: below this, waking a thread costs more than it saves.
MIN_SHARE = 1 << 16


class Smoother:
    """Runs passes for any number of models and threads, sharing a large one among its workers."""

    def __init__(self, workers: int = 1, backend: str = "auto") -> None:
        if backend not in BACKENDS:
            raise InputError(f"backend is {backend!r}; it must be one of {', '.join(BACKENDS)}")
        self.workers, self.backend = workers, backend
        self.last_backend = "numba"
        self.failures = 0
        self._pool = ThreadPoolExecutor(workers, "loftline-dab")

    def run(self, plan: Plan, local: Floats, weights: Floats, vertices: Ints, reduced: Floats, feed_back: bool) -> None:
        """As `project_vertices`. The vertices must be distinct."""

        def project(share: Ints) -> None:
            project_vertices(plan, local, weights, share, reduced, feed_back, new_scratch(plan))

        work = int(plan.splines["block"][plan.spline_of_vertex[vertices]].sum())
        own, *others = np.array_split(vertices, max(1, min(self.workers, work // MIN_SHARE)))
        jobs = [self._pool.submit(project, share) for share in others]
        project(own)
        for job in jobs:
            job.result()

    def close(self) -> None:
        self._pool.shutdown()
