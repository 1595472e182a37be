"""Fitting outputs side by side. Each is a problem of its own, so the threads change no result."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from functools import partial
from typing import TypeVar

Progress = Callable[[float], None]  # told the share of the work that is done
Result = TypeVar("Result")


def for_each_output(
    work: Callable[[int, Progress], Result], outputs: int, threads: int, progress: Progress | None
) -> list[Result]:
    """`progress` is called by one thread at a time. A failure or Ctrl-C ends the others at their next report."""
    shares, lock, stopped = [0.0] * outputs, threading.Lock(), threading.Event()

    def advance(output: int, share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        with lock:
            if progress and share > shares[output]:
                shares[output] = share
                progress(sum(shares) / outputs)

    def run(output: int) -> Result:
        result = work(output, partial(advance, output))
        advance(output, 1.0)
        return result

    if threads == 1:
        return [run(output) for output in range(outputs)]
    with ThreadPoolExecutor(threads, "fit") as pool:
        futures = [pool.submit(run, output) for output in range(outputs)]
        try:
            for future in as_completed(futures):
                future.result()
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
