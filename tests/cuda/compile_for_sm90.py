"""Compile every kernel for sm_90, with the argument types that the real host code passes. Prints a line for each."""

import importlib
import pkgutil
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numba
import numpy as np
from numba import cuda

ARCHITECTURE = (9, 0)


def launched_signatures():
    import cupy

    from benchmarks.versions import MIXED, random_version
    from loftline import LoftlineError, dab
    from loftline.cuda import evaluation, passes

    signatures = defaultdict(set)

    def record(kernel, blocks, arguments, shared_bytes=0):
        signatures[kernel].add(tuple(numba.typeof(getattr(value, "memory", value)) for value in arguments))

    with patch.object(passes, "launch", record), patch.object(evaluation, "launch", record):
        for shape in ((3, 4), (1, 2, 6, 3), (1,) * 7 + (4,) * 7):
            dab.project(cupy.ones(shape, np.float32))
        with suppress(LoftlineError):  # nothing really runs, so the start-up check fails
            dab.Smoother(backend="cuda")
        for lead in ((), (2, 3)):
            random_version(MIXED).evaluate(cupy.ones((*lead, 5)))
    return signatures


def every_kernel():
    package = importlib.import_module("loftline.cuda")
    for module in pkgutil.iter_modules(package.__path__, "loftline.cuda."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(value, cuda.dispatcher.CUDADispatcher) and not value.targetoptions.get("device"):
                yield name, value


def compile_all():
    signatures = launched_signatures()
    # numba-cuda asks the GPU for its architecture when it compiles a helper, and NVRTC for the known ones. Answering
    # here needs neither, and saves downloading NVRTC.
    with (
        patch("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=ARCHITECTURE)),
        patch("numba.cuda.cudadrv.nvrtc.get_supported_ccs", lambda: [ARCHITECTURE]),
        patch("numba.cuda.cuda_paths._get_nvrtc_path", lambda: SimpleNamespace(by="nothing", info=None)),
    ):
        for name, kernel in set(every_kernel()):
            (signature,) = signatures[kernel]  # a second one would be a compilation in a live server
            yield name, cuda.compile_ptx(kernel.py_func, signature, cc=ARCHITECTURE)[0]


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent / "hostgpu"))
    for name, ptx in compile_all():
        assert ".target sm_90" in ptx and ".entry" in ptx
        print(name, "shared" if "ld.shared" in ptx else "global")
