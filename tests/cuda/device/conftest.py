"""The checks in this folder run on a GPU, or under numba-cuda's simulator when NUMBA_ENABLE_CUDASIM is 1."""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
if SIMULATED:
    sys.path.insert(0, str(Path(__file__).parents[1] / "hostgpu"))


def pytest_sessionstart(session):
    """What the GPU libraries say of their own dependencies must not stop the checks, as every other warning does."""
    for kind in ("DeprecationWarning", "FutureWarning"):
        session.config.addinivalue_line("filterwarnings", rf"default::{kind}:(numba|numba_cuda|cuda|cupy|cupyx)\b.*")
    with warnings.catch_warnings(action="default"):
        try:
            import loftline.cuda.device  # noqa: F401
        except ImportError as error:
            pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)


class DeviceMemory:
    """An array as a simulated kernel sees it. NumPy checks the upper bounds, and this the lower."""

    def __init__(self, memory):
        self.memory, self.shape = memory, memory.shape

    def __getitem__(self, index):
        assert min(index if type(index) is tuple else (index,)) >= 0
        value = self.memory[index]
        return DeviceMemory(value) if type(value) is np.ndarray else value.item()

    def __setitem__(self, index, value):
        assert min(index if type(index) is tuple else (index,)) >= 0
        self.memory[index] = value


@pytest.fixture(scope="session", autouse=True)
def gpu():
    from loftline.cuda import device

    device.require_gpu()
    with pytest.MonkeyPatch.context() as patch:
        if SIMULATED:
            simulate(patch, device)
        yield


def simulate(patch, device):
    from numba import cuda

    kernel_type = type(cuda.jit(lambda: None))
    call = kernel_type.__call__

    def call_on_device_memory(kernel, *arguments):
        if kernel._device:
            return kernel.fn(*arguments) if "cuda" not in kernel.fn.__code__.co_names else call(kernel, *arguments)
        assert all(isinstance(value, int | device.cupy.ndarray) for value in arguments), "a host array in a launch"
        return call(kernel, *(value if isinstance(value, int) else DeviceMemory(value.memory) for value in arguments))

    patch.setattr(kernel_type, "__call__", call_on_device_memory)
    patch.setattr(cuda, "external_stream", lambda pointer: cuda.stream())
    # Each simulated thread is a real one, and a barrier is a poll.
    patch.setattr(device, "THREADS", 3)
    patch.setattr(device, "MIN_BLOCKS", 2)
    sys.setswitchinterval(1e-4)


@pytest.fixture
def simulated():
    return SIMULATED
