"""What starting another Python process takes."""

import os
import sys


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def module_command(module: str) -> list[str]:
    """Unlike `multiprocessing`, it runs none of the parent's main script, and imports nothing from its folder."""
    return [sys.executable, "-P", "-m", module]


def child_environment() -> dict[str, str]:
    """The child finds modules where this process does, and has no BLAS threads to spin on the cores."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
