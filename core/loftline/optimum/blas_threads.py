"""`with one_blas_thread:` keeps NumPy's and SciPy's linear algebra on the caller's thread."""

from functools import cached_property
from importlib import import_module
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread:
    """Limits BLAS to one thread while anyone is inside: its other threads would spin, and vary the rounding."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0
        self._limited: list[tuple[Any, int]] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        import_module("scipy.linalg.cython_lapack")  # loads SciPy's BLAS, so that the controller finds it
        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:  # the controller's own `limit` would describe each library afresh
                self._limited = [(library, count) for library in self._libraries if (count := library.num_threads) != 1]
                for library, _ in self._limited:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            for library, count in () if self._users else self._limited:
                library.set_num_threads(count)


one_blas_thread = _OneThread()
