"""Plain loops over vectors, since a kernel that allocates nothing has no array expressions."""

from loftline.arrays import Floats
from loftline.jit import inline


@inline
def dot(a: Floats, b: Floats, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k]
    return total


@inline
def copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]
