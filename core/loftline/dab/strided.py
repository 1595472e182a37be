"""Reading and writing lines in flat arrays. Indices are unsigned: a check for negative ones stops vectorisation."""

from numpy import uint64

from loftline.arrays import Floats
from loftline.dab.line import Four
from loftline.jit import inline


@inline
def read(source: Floats, at: int, stride: int, count: int) -> Four:
    return (
        source[uint64(at)],
        source[uint64(at + stride)] if count > 1 else 0.0,
        source[uint64(at + 2 * stride)] if count > 2 else 0.0,
        source[uint64(at + 3 * stride)] if count > 3 else 0.0,
    )


@inline
def write(target: Floats, at: int, stride: int, count: int, values: Four) -> None:
    target[uint64(at)] = values[0]
    if count > 1:
        target[uint64(at + stride)] = values[1]
    if count > 2:
        target[uint64(at + 2 * stride)] = values[2]
    if count > 3:
        target[uint64(at + 3 * stride)] = values[3]


@inline
def copy(source: Floats, at: int, stride: int, target: Floats, to: int, target_stride: int, count: int) -> None:
    for i in range(count):
        target[uint64(to + i * target_stride)] = source[uint64(at + i * stride)]
