"""Compiling on several cores. Numba compiles one function at a time, so child processes fill the cache for us."""

import gc
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pkgutil import resolve_name

from numba.core import event

from loftline import jit
from loftline.processes import child_environment, module_command, usable_cores

STACK_WORDS = 1 << 16  # more than the compiler's deepest recursion takes

Job = Callable[[], object]  # calls a group of kernels. A child must be able to import it by name
Progress = Callable[[int, int], None]  # is told how many jobs are done, and of how many


def load_kernels(jobs: Sequence[Job], progress: Progress) -> None:
    """Run each job here. If the first, which should be the longest, has to compile, children start on the rest.

    Nothing depends on them: what a child has not left in the cache is compiled here. `progress` hears nothing unless
    something is compiled, and may be called on another thread.
    """
    spare_cores = usable_cores() - 1 if jit.is_writable(jit.CACHE_ROOT) else 0
    with ThreadPoolExecutor(max(spare_cores, 1)) as pool:
        shared = _Shared(jobs, progress, pool, jobs[1:] if spare_cores else ())
        with event.install_listener("numba:compile", shared):
            shared.run_here(jobs[0])
            for job in reversed(jobs[1:]):
                if job not in shared.children or shared.children[job].cancel():
                    shared.run_here(job)
    for job, child in shared.children.items():
        if not child.cancelled():
            shared.run_here(job)


def _run(job: Job) -> None:
    """From a vast frame, which has Python take a block of stack with as much again to spare.

    It would take and give back a small block whenever the compiler's recursion crossed an edge: a tenth of the time.
    """
    job()


_run.__code__ = _run.__code__.replace(co_stacksize=STACK_WORDS)


class _Shared(event.Listener):  # type: ignore[misc]
    """Hands out the jobs when Numba first finds that the cache lacks a kernel."""

    def __init__(self, jobs: Sequence[Job], progress: Progress, pool: ThreadPoolExecutor, spare: Sequence[Job]) -> None:
        self.children: dict[Job, Future[None]] = {}
        self._total, self._progress, self._pool, self._spare = len(jobs), progress, pool, spare
        self._done, self._lock, self._compiling = set[Job](), threading.Lock(), False

    def on_start(self, _event: object) -> None:
        if not self._compiling:
            self._compiling = True
            self._progress(len(self._done), self._total)
            if not self._done:
                self.children = {job: self._pool.submit(self._run_in_child, job) for job in self._spare}

    def on_end(self, _event: object) -> None:
        pass

    def run_here(self, job: Job) -> None:
        _run(job)
        self._count(job)

    def _run_in_child(self, job: Job) -> None:
        command, nowhere = [*module_command(__name__), f"{job.__module__}:{job.__name__}"], subprocess.DEVNULL
        with suppress(OSError, subprocess.CalledProcessError):  # the job's own errors come again when it is run here
            subprocess.run(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, env=child_environment(), check=True)
            self._count(job)

    def _count(self, job: Job) -> None:
        with self._lock:
            if job not in self._done:
                self._done.add(job)
                if self._compiling:
                    self._progress(len(self._done), self._total)


if __name__ == "__main__":
    gc.disable()  # the compiler makes a great many objects, and this process ends soon
    _run(resolve_name(sys.argv[1]))
