"""Kernels read a few of their dependencies' structures directly. A release that moved a field would corrupt memory."""

import platform
from importlib.metadata import version

from loftline.errors import LoftlineError


class LayoutError(LoftlineError, ImportError):
    """A dependency lays its objects out in memory in a way that this release does not know."""


def require_layout(as_expected: bool, structure: str) -> None:
    if not as_expected:
        raise LayoutError(
            f"{structure} is not laid out in memory as this release of Loftline reads it, under "
            f"{platform.python_implementation()} {platform.python_version()} on {platform.machine()}, with NumPy "
            f"{version('numpy')} and Numba {version('numba')}. Upgrade Loftline, or install the versions in its "
            "constraints.txt, on a 64-bit, little-endian CPython"
        )
