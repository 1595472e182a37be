"""Handing freed memory back to the system."""

import ctypes
import sys


def trim() -> None:
    """glibc keeps what each thread has freed, so each worker that had saved a model would keep a copy's worth."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):  # musl has none
        malloc_trim(ctypes.c_size_t(0))
