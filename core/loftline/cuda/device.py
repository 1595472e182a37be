"""The one GPU that Loftline uses: CuPy owns its arrays and streams, and numba-cuda launches the kernels."""

from typing import Any

import numpy as np

from loftline.cuda import DeviceArray
from loftline.errors import InputError, MissingExtraError, needs_extra

with needs_extra("cuda"):
    import cupy as cupy
    import cupyx as cupyx
    from numba import cuda

if not hasattr(np, "row_stack"):  # numba-cuda 0.30 needs it, and would fail only at the first kernel
    raise MissingExtraError(
        f"numba-cuda compiles no kernel under NumPy {np.__version__}. Run: pip install 'numpy<2.5', as the cuda extra "
        "does. For `make test-gpu` with no network, bring the wheels from `make gpu-wheels`"
    )

THREADS = 128  # in a block; a multiple of the warp
# numba-cuda warns about a smaller grid. Every kernel loops over its work, so spare blocks just end.
MIN_BLOCKS = 128


def require_gpu() -> None:
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise InputError(
            f"backend is 'cuda', but no NVIDIA GPU can be used ({error}); use 'numba' or 'auto'"
        ) from error


def upload(array: np.ndarray) -> DeviceArray:
    """A copy that is complete on return, so that any stream may read it."""
    return cupy.asarray(array, blocking=True)


def as_device_floats(values: Any, label: str) -> DeviceArray:
    """A C-ordered float64 array: any other kind would make numba-cuda compile again."""
    array = cupy.asarray(values)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{label} must hold only real numbers, not {array.dtype.name}")
    if array.device.id != 0:
        raise InputError(f"{label} is on GPU {array.device.id}; Loftline uses GPU 0, so set CUDA_VISIBLE_DEVICES")
    return array.astype(np.float64, order="C", copy=False)


def launch(kernel: Any, blocks: int, arguments: tuple[Any, ...], shared_bytes: int = 0) -> None:
    """Queue a kernel on CuPy's current stream."""
    stream = cuda.external_stream(cupy.cuda.get_current_stream().ptr)
    kernel[max(blocks, MIN_BLOCKS), THREADS, stream, shared_bytes](*arguments)
