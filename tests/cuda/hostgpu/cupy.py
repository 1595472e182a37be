"""The part of CuPy that Loftline uses, in host memory, for machines with no GPU.

As with CuPy, an array never mixes with NumPy's or turns into one by itself. Bytes that cross the bus are counted.
"""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

__version__ = "stand-in"
bus = SimpleNamespace(bytes=0)


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __cuda_array_interface__ = None
    device = SimpleNamespace(id=0)

    def __init__(self, memory):
        self.memory = memory

    def get(self, out=None):
        bus.bytes += self.memory.nbytes
        out = np.empty_like(self.memory) if out is None else out
        out[...] = self.memory
        return out

    def __array__(self, *arguments, **options):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return _wrapped(getattr(ufunc, method))(*inputs, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self.memory, name)
        return _wrapped(value) if callable(value) else value

    def __getitem__(self, index):
        return ndarray(np.asarray(self.memory[index]))

    def __setitem__(self, index, value):
        self.memory[index] = _unwrapped(value)

    def __len__(self):
        return len(self.memory)

    def __bool__(self):
        return bool(self.memory)

    def __int__(self):
        return int(self.memory)

    def __float__(self):
        return float(self.memory)


def _unwrapped(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a NumPy array cannot be used on the GPU")
    return value.memory if isinstance(value, ndarray) else value


def _wrapped(function):
    return lambda *arguments, **options: ndarray(np.asarray(function(*map(_unwrapped, arguments), **options)))


def asarray(values, blocking=False):
    if isinstance(values, ndarray):
        return values
    bus.bytes += np.asarray(values).nbytes
    return ndarray(np.array(values))


def empty(shape, dtype=float):
    return ndarray(np.full(shape, np.nan if dtype is float else 1, dtype))


class CUDARuntimeError(RuntimeError):
    pass


zeros, ones = _wrapped(np.zeros), _wrapped(np.ones)
cuda = SimpleNamespace(
    Stream=lambda non_blocking: nullcontext(),
    get_current_stream=lambda: SimpleNamespace(ptr=0),
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        deviceSynchronize=lambda: None,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda device: {"name": b"no GPU"},
    ),
)
