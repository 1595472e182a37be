"""Which thread of a block handles which element, so that shared memory is free of bank conflicts.

A block stages a group of vertices as one array, (group, *orders), with padded strides. The GPU serves 8-byte
accesses half a warp at a time, from 16 banks. So in each stage, a job goes to a thread whose number equals the job's
place modulo 16: no two threads of a half-warp can then meet in a bank, for any degree and along any axis. The padding
is chosen to spread places evenly over the banks, which keeps the threads busy.
"""

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loftline.arrays import Ints
from loftline.cuda.parts import bernstein_needs, grid_sum, parts, reduced_needs, sides
from loftline.dab.plan import LOWER, ORDER, SHARED

BANKS = 16
GROUP_COEFFICIENTS = 1024  # smaller vertices share a block, up to this many coefficients in all
PADDING_COST = 0.25  # of one staged number, in jobs

# Rows of `Schedule.jobs`. MEMBER is the vertex within the group, and IDLE for a thread with nothing to do.
PLACE, MEMBER, NEEDS, OFFSET, WEIGHT_OFFSET = range(5)
IDLE = 1 << 30

# Columns of `Schedule.stages`. The stages are: every coefficient, each axis's lines, and every B-spline coefficient.
FIRST_JOB, END_JOB, STRIDE, TIED = range(4)


class Schedule(NamedTuple):
    jobs: NDArray[np.int32]
    stages: NDArray[np.int32]
    group: int  # vertices a block
    size: int  # places for values; as many again hold their weights
    c1: bool  # along every axis


def build_schedule(axes: Ints, packed: bool) -> Schedule:
    """With `packed`, each vertex's parts are contiguous. Otherwise they lie where the whole spline has them."""
    rank, orders, tied = len(axes), axes[:, ORDER].tolist(), axes[:, SHARED].tolist()
    group, none = max(1, GROUP_COEFFICIENTS // prod(orders)), np.zeros(1, np.int64)
    # A line is found by its first row above the knot. Reducing it frees that row and the other tied ones after it.
    whole, knots = [np.arange(order) for order in orders], [axis[[ORDER]] - axis[LOWER] for axis in axes]
    kept = [np.delete(rows, knot + np.arange(count)) for rows, knot, count in zip(whole, knots, tied, strict=True)]
    boxes = [[np.arange(group), *rows] for rows in _by_stage(whole, knots, kept)]
    needs = _by_stage(bernstein_needs(axes), [none] * rank, reduced_needs(axes))
    strides, size = _padded_strides([group, *orders], boxes)

    local, weights, reduced = (np.arange(len(part.offsets)) if packed else part.offsets for part in parts(axes))
    corners = grid_sum(sides(axis) << (rank - 1 - k) for k, axis in enumerate(axes))
    offsets = [(local, weights[corners]), *[(none, none)] * rank, (reduced, none)]
    tables = []
    for box, needed, pair in zip(boxes, needs, offsets, strict=True):
        places = grid_sum(map(np.multiply, box, strides)).reshape(group, -1)
        columns = np.broadcast_arrays(places, box[0][:, None], grid_sum(needed), *pair)
        tables.append(_deal(np.reshape(columns, (len(columns), -1))))
    ends = np.cumsum([0, *(table.shape[1] for table in tables)])
    stages = np.column_stack([ends[:-1], ends[1:], [0, *strides[1:], 0], [0, *tied, 0]])
    return Schedule(np.concatenate(tables, axis=1), stages.astype(np.int32), group, size, set(tied) == {2})


def _by_stage(before: list[Ints], during: list[Ints], after: list[Ints]) -> list[list[Ints]]:
    """For each stage, one entry an axis: as it is before, during or after its own reduction."""
    return [before, *([*after[:k], during[k], *before[k + 1 :]] for k in range(len(before))), after]


def _deal(jobs: Ints) -> NDArray[np.int32]:
    """Give each job the next free thread of its bank. Neighbours stay near, so global accesses stay coalesced."""
    banks = jobs[PLACE] % BANKS
    table = np.zeros((len(jobs), np.bincount(banks).max(), BANKS), np.int32)
    table[MEMBER] = IDLE
    for bank in range(BANKS):
        own = jobs[:, banks == bank]
        table[:, : own.shape[1], bank] = own
    return table.reshape(len(jobs), -1)


def _padded_strides(shape: list[int], boxes: list[list[Ints]]) -> tuple[list[int], int]:
    """Strides for `shape` and the room that they take. A stage's box lists its jobs' indices along each axis."""

    def lay_out(padding: list[int]) -> tuple[list[int], int]:
        strides, size = [], 1
        for length, pad in zip(reversed(shape), reversed(padding), strict=True):
            strides.append(size + pad)
            size += (length - 1) * strides[-1]
        return strides[::-1], size

    def cost(padding: list[int]) -> float:
        strides, size = lay_out(padding)
        # The count of places in each bank is the cyclic convolution of the axes' own counts.
        counts = [[np.bincount(p % BANKS, minlength=BANKS) for p in map(np.multiply, box, strides)] for box in boxes]
        loads = np.fft.irfft(np.fft.rfft(counts).prod(axis=1)).round()
        return float(BANKS * loads.max(axis=1).sum() + PADDING_COST * size)

    # Strides that step through the banks by 1, n, 1, n, ... along axes of length n spread any face evenly.
    padding, size, step = [0] * len(shape), 1, 1
    for k in reversed(range(len(shape))):
        padding[k] = (step - size) % BANKS
        size += (shape[k] - 1) * (size + padding[k])
        step = step * shape[k] % BANKS or 1
    for k in range(len(shape)):
        padding = min(([*padding[:k], pad, *padding[k + 1 :]] for pad in range(BANKS)), key=cost)
    return lay_out(padding)
