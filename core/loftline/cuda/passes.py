"""Launching the pass over arrays that are on the GPU."""

from functools import lru_cache
from math import ceil, prod
from typing import Any

import numpy as np

from loftline.arrays import Floats, Ints, as_floats
from loftline.cuda import DeviceArray, on_device
from loftline.cuda.device import as_device_floats, cupy, launch, upload
from loftline.cuda.parts import headers
from loftline.cuda.pass_kernels import WANT_TARGET, c1_pass_in_shared, pass_in_global, pass_in_shared
from loftline.cuda.schedule import Schedule, build_schedule
from loftline.dab.arguments import Continuity, Knots, read_grid, refuse_non_finite, scale_weights
from loftline.dab.plan import CELLS
from loftline.errors import InputError

SHARED_BYTES = 48 << 10  # what every CUDA GPU gives a block without being asked
WORKSPACE_BYTES = 256 << 20  # for all the blocks whose vertices do not fit in that
MAX_COEFFICIENTS = 1 << 30  # offsets are 32-bit

AxisKey = tuple[tuple[int, ...], ...]  # an axis table that can be hashed


def project(coefficients: Any, weights: Any, knots: Knots, continuity: Continuity) -> DeviceArray:
    """`dab.project` for an array on the GPU. The weights may be on either side."""
    source = as_device_floats(coefficients, "coefficients")
    if source.size > MAX_COEFFICIENTS:
        raise InputError(f"coefficients has {source.size} numbers; the GPU takes up to {MAX_COEFFICIENTS}")
    grid = read_grid(source.shape, knots, continuity)
    cells, key = source.shape[: len(grid.axes)], axis_key(grid.axes)
    if weights is None:
        flat = cupy.ones(prod(cells))
    else:
        given = as_device_floats(weights, "weights") if on_device(weights) else as_floats(weights, "weights")
        flat = cupy.asarray(scale_weights(given, cells))
    target = cupy.empty(source.shape)
    arrays = source.ravel(), flat, target.ravel(), flat  # the last, for B-spline coefficients, goes unused
    if run_pass(schedule_on_device(key, False), _all_headers(key), grid.widths, arrays, WANT_TARGET).get()[0]:
        refuse_non_finite(source)
    return target


def run_pass(
    schedule: Schedule,
    rows: DeviceArray,
    widths: Floats,
    arrays: tuple[DeviceArray, ...],
    wanted: int,
    in_shared: bool = True,
) -> DeviceArray:
    """Queue a pass over (source, weights, target, reduced). The flag that it returns marks a non-finite result."""
    spoilt = cupy.zeros(1, np.int32)
    arguments = schedule.jobs, schedule.stages, rows, cupy.asarray(widths), schedule.group, schedule.size, wanted
    blocks, staged_bytes = ceil(len(rows) / schedule.group), 2 * schedule.size * 8
    if in_shared and staged_bytes <= SHARED_BYTES:
        kernel = c1_pass_in_shared if schedule.c1 else pass_in_shared
        launch(kernel, blocks, (*arguments, *arrays, spoilt), staged_bytes)
    else:
        blocks = max(1, min(blocks, WORKSPACE_BYTES // staged_bytes))
        launch(pass_in_global, blocks, (*arguments, *arrays, spoilt, cupy.empty((blocks, 2 * schedule.size))))
    return spoilt


def axis_key(axes: Ints) -> AxisKey:
    return tuple(map(tuple, axes.tolist()))


@lru_cache(maxsize=128)
def schedule_on_device(key: AxisKey, packed: bool) -> Schedule:
    schedule = build_schedule(np.array(key), packed)
    return schedule._replace(jobs=upload(schedule.jobs), stages=upload(schedule.stages))


@lru_cache(maxsize=2)
def _all_headers(key: AxisKey) -> DeviceArray:
    axes = np.array(key)
    return upload(headers(axes, np.arange((axes[:, CELLS] + 1).prod())))
