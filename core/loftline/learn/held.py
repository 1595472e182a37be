"""Samples are held for a while, so that a detected change can take them back. Then they are committed."""

from loftline.jit import EntryPoint, brief, kernel
from loftline.learn.replay import copy_sample, keep
from loftline.learn.state import Work
from loftline.optimum.information import Information, accumulate
from loftline.packed import Packed, unpack


@EntryPoint
@kernel
def add_held(work: Packed[Work], output: int, count: int, into: Information) -> None:
    """Add the oldest `count` to one output's normal equations."""
    design, memory, _, scratch = unpack(work)
    accumulate(design, output, memory.held, count, scratch.point, scratch.row, scratch.group, into)


@EntryPoint
@brief
@kernel
def release_held(work: Packed[Work], count: int) -> None:
    """Move the oldest `count` to the replay store, if there is one."""
    design, memory, _, scratch = unpack(work)
    clock = memory.clock[0]
    for row in range(count if len(memory.store.bucket) else 0):
        clock.stored = keep(design.tables, memory.held, row, scratch.point, memory.seed, memory.store, clock.stored)
    clock.held -= count
    for row in range(clock.held):
        copy_sample(memory.held, row + count, memory.held, row)
        memory.stamps[row] = memory.stamps[row + count]
