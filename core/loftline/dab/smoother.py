"""The pool that runs passes, on threads or a GPU."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.dab.plan import Plan, new_scratch
from loftline.dab.vertices import project_vertices
from loftline.dab.workers import check_workers, divide, run_shares
from loftline.errors import InputError, LoftlineError, MissingExtraError

if TYPE_CHECKING:
    from loftline.cuda.worker import GpuWorker

BACKENDS = ("auto", "numba", "cuda")

# The size of pass, in coefficients, from which `auto` uses a GPU. None keeps it on the CPU: the CUDA back end has not
# run on hardware, so nobody knows where it gains. `make bench-gpu` measures that.
AUTO_GPU_COEFFICIENTS: int | None = None

log = logging.getLogger("loftline")


class Smoother:
    """Runs passes for any number of models and threads.

    `last_backend` says where the latest pass ended: "numba" or "cuda". A GPU error moves that pass and all later ones
    to the CPU; `failures` counts such errors and `last_failure` describes the latest.
    """

    def __init__(self, workers: int = 1, backend: str = "auto") -> None:
        check_workers(workers)
        if backend not in BACKENDS:
            raise InputError(f"backend is {backend!r}; it must be one of {', '.join(BACKENDS)}")
        self.workers, self.backend = workers, backend
        self.last_backend = "numba"
        self.failures = 0
        self.last_failure: str | None = None
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(workers, "loftline-dab")
        # A job waits for its pass's shares, so it must not take up one of their threads.
        self._jobs = ThreadPoolExecutor(workers, "loftline-pass")
        self._gpu_from = {"cuda": 0, "auto": AUTO_GPU_COEFFICIENTS}.get(backend)
        self._gpu = None if self._gpu_from is None else self._open_gpu()

    def run(self, plan: Plan, local: Floats, weights: Floats, vertices: Ints, reduced: Floats, feed_back: bool) -> None:
        """As `project_vertices`. The vertices must be distinct."""

        def on_cpu(share: Ints) -> None:
            project_vertices(plan, local, weights, share, reduced, feed_back, new_scratch(plan))

        def costs() -> Ints:
            blocks: Ints = plan.splines["block"][plan.spline_of_vertex[vertices]]
            return blocks

        if (gpu := self._gpu) is not None and costs().sum() >= (self._gpu_from or 1):
            constant = costs() == 1  # a spline with no axes has nothing to project
            on_cpu(vertices[constant])
            vertices = self._run_on_gpu(gpu, plan, (local, weights, reduced), vertices[~constant], feed_back)
            if not len(vertices) and not constant.all():
                self.last_backend = "cuda"
                return
        if self.workers == 1:
            on_cpu(vertices)
        else:
            run_shares(self._pool, on_cpu, divide(vertices, costs(), self.workers))
        self.last_backend = "numba"

    def start(self, job: Callable[[], None]) -> Future[None]:
        """Run a job that calls `run`, while the caller goes on."""
        try:
            return self._jobs.submit(job)
        except RuntimeError:  # the pool is closed
            done: Future[None] = Future()
            job()
            done.set_result(None)
            return done

    def close(self) -> None:
        """Later passes run on their callers' own threads."""
        self._jobs.shutdown()
        self._gpu, self.workers = None, 1
        self._pool.shutdown()

    def _open_gpu(self) -> "GpuWorker | None":
        try:
            from loftline.cuda.worker import GpuWorker

            return GpuWorker()
        except Exception as error:
            if self.backend == "cuda":
                if isinstance(error, LoftlineError):
                    raise
                raise LoftlineError(f"backend is 'cuda', but the GPU did not start: {error}") from error
            if not isinstance(error, MissingExtraError | InputError):  # having no GPU is not a failure
                self._give_up_gpu(error)
            return None

    def _run_on_gpu(
        self, gpu: "GpuWorker", plan: Plan, arrays: tuple[Floats, Floats, Floats], vertices: Ints, feed_back: bool
    ) -> Ints:
        """Return the vertices that are left for the CPU."""
        batches = list(gpu.batches(plan, vertices))
        for done, batch in enumerate(batches):
            try:
                gpu.run(plan, arrays, batch, feed_back)
            except Exception as error:  # CuPy, numba-cuda and the driver share no base class
                self._give_up_gpu(error)
                return np.concatenate(batches[done:])
        return vertices[:0]

    def _give_up_gpu(self, error: Exception) -> None:
        # Most CUDA errors spoil the process's context for good, so there is no retry.
        with self._lock:
            self._gpu = None
            self.failures += 1
            self.last_failure = f"{type(error).__name__}: {error}"
        log.error("The GPU failed, and passes now run on the CPU: %s", self.last_failure)
