"""The pass on the GPU: a block stages a group of vertices, reduces them along each axis, and expands them again."""

import math
from typing import Any

from numba import cuda

from loftline.cuda import DeviceArray
from loftline.cuda.jit import FLOAT, gpu_helper, gpu_kernel
from loftline.cuda.parts import ABSENT, KNOTS, LOCAL, REDUCED, WEIGHTS
from loftline.cuda.schedule import END_JOB, FIRST_JOB, MEMBER, NEEDS, OFFSET, PLACE, STRIDE, TIED, WEIGHT_OFFSET
from loftline.dab import line, strided

WANT_TARGET, WANT_REDUCED = 1, 2


join, split = gpu_helper(line.join), gpu_helper(line.split)
read, write = gpu_helper(strided.read), gpu_helper(strided.write)


def _in_shared(c1: bool) -> Any:
    @gpu_kernel
    def project(
        jobs: DeviceArray, stages: DeviceArray, headers: DeviceArray, widths: DeviceArray, group: int, size: int,
        wanted: int, source: DeviceArray, weights: DeviceArray, target: DeviceArray, reduced: DeviceArray,
        spoilt: DeviceArray,
    ) -> None:  # fmt: skip
        """`wanted` says which results to write. `target` may be `source`. A non-finite result sets `spoilt`."""
        tables, staged = (jobs, stages, headers, widths), cuda.shared.array(0, FLOAT)
        for first in range(cuda.blockIdx.x * group, headers.shape[0], cuda.gridDim.x * group):
            _project_group(c1, tables, first, staged, size, wanted, source, weights, target, reduced, spoilt)

    return project


# Without the code for higher continuity, a kernel needs far fewer registers, and more blocks run at once.
c1_pass_in_shared, pass_in_shared = _in_shared(True), _in_shared(False)


@gpu_kernel
def pass_in_global(
    jobs: DeviceArray, stages: DeviceArray, headers: DeviceArray, widths: DeviceArray, group: int, size: int,
    wanted: int, source: DeviceArray, weights: DeviceArray, target: DeviceArray, reduced: DeviceArray,
    spoilt: DeviceArray, workspace: DeviceArray,
) -> None:  # fmt: skip
    """For vertices too large for shared memory. Each row of `workspace` serves one block."""
    if cuda.blockIdx.x < workspace.shape[0]:
        tables, staged = (jobs, stages, headers, widths), workspace[cuda.blockIdx.x]
        for first in range(cuda.blockIdx.x * group, headers.shape[0], workspace.shape[0] * group):
            _project_group(False, tables, first, staged, size, wanted, source, weights, target, reduced, spoilt)


@gpu_helper
def _project_group(
    c1: bool, tables: tuple[DeviceArray, ...], first: int, staged: DeviceArray, size: int, wanted: int,
    source: DeviceArray, weights: DeviceArray, target: DeviceArray, reduced: DeviceArray, spoilt: DeviceArray,
) -> None:  # fmt: skip
    jobs, stages, headers, widths = tables
    thread, threads, rank = cuda.threadIdx.x, cuda.blockDim.x, stages.shape[0] - 2
    for job in range(thread, stages[0, END_JOB], threads):
        vertex = _vertex(jobs, job, headers, first)
        if vertex >= 0:
            staged[jobs[PLACE, job]] = source[headers[vertex, LOCAL] + jobs[OFFSET, job]]
            staged[jobs[PLACE, job] + size] = weights[headers[vertex, WEIGHTS] + jobs[WEIGHT_OFFSET, job]]
    cuda.syncthreads()

    for k in range(rank):
        stride, shared = stages[1 + k, STRIDE], 2 if c1 else stages[1 + k, TIED]
        for job in range(stages[1 + k, FIRST_JOB] + thread, stages[1 + k, END_JOB], threads):
            vertex = _vertex(jobs, job, headers, first)
            if vertex >= 0:
                knot, absent = headers[vertex, KNOTS + k], headers[vertex, ABSENT] >> 2 * k & 3
                _reduce_line(staged, jobs[PLACE, job], stride, size, shared, absent, widths[knot, 0], widths[knot, 1])
        cuda.syncthreads()

    for job in range(stages[1 + rank, FIRST_JOB] + thread, stages[1 + rank, END_JOB], threads):
        vertex = _vertex(jobs, job, headers, first)
        if vertex >= 0:
            value = staged[jobs[PLACE, job]]
            if not math.isfinite(value):
                spoilt[0] = 1
            if wanted & WANT_REDUCED:
                reduced[headers[vertex, REDUCED] + jobs[OFFSET, job]] = value
    cuda.syncthreads()
    if not wanted & WANT_TARGET:
        return

    for k in range(rank - 1, -1, -1):
        stride, shared = stages[1 + k, STRIDE], 2 if c1 else stages[1 + k, TIED]
        for job in range(stages[1 + k, FIRST_JOB] + thread, stages[1 + k, END_JOB], threads):
            vertex = _vertex(jobs, job, headers, first)
            if vertex >= 0:  # at a boundary one width is zero, and the other side comes out as it went in
                knot, place = headers[vertex, KNOTS + k], jobs[PLACE, job]
                c = read(staged, place - shared * stride, stride, shared)
                left, right = split(shared, widths[knot, 0], widths[knot, 1], c)
                write(staged, place - stride, -stride, shared, left)
                write(staged, place, stride, shared, right)
        cuda.syncthreads()

    for job in range(thread, stages[0, END_JOB], threads):
        vertex = _vertex(jobs, job, headers, first)
        if vertex >= 0:
            target[headers[vertex, LOCAL] + jobs[OFFSET, job]] = staged[jobs[PLACE, job]]
    # No barrier: in the next group, each thread overwrites only the places that it has just read.


@gpu_helper
def _vertex(jobs: DeviceArray, job: int, headers: DeviceArray, first: int) -> int:
    """The vertex that this job belongs to, or -1 if there is nothing to do."""
    vertex: int = first + jobs[MEMBER, job]
    if vertex >= headers.shape[0] or jobs[NEEDS, job] & headers[vertex, ABSENT]:
        return -1
    return vertex


@gpu_helper
def _reduce_line(
    staged: DeviceArray, place: int, stride: int, size: int, shared: int, absent: int, below: float, above: float
) -> None:
    """Leave the shared B-spline coefficients and their weights in the rows just below the knot."""
    if absent == 2:  # no cell above: they are there already
        return
    c, total = read(staged, place, stride, shared), staged[place + size]
    if absent == 0:
        left_weight = staged[place - stride + size]
        c = join(shared, below, above, left_weight, total, read(staged, place - stride, -stride, shared), c)
        total += left_weight
    write(staged, place - shared * stride, stride, shared, c)
    write(staged, place - shared * stride + size, stride, shared, (total, total, total, total))
