import os
import subprocess
import sys
import weakref
from importlib.util import find_spec

import numpy as np
import pytest

from benchmarks.versions import MIXED, random_version
from loftline import InputError, LoftlineError, dab, jit
from tests.paths import ROOT

needs_numba_cuda = pytest.mark.skipif(
    sys.platform != "linux" or np.lib.NumpyVersion(np.__version__) >= "2.5.0",
    reason="the test extra has numba-cuda only on Linux, and it needs NumPy below 2.5",
)


def output_of(command, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(jit.CACHE_ROOT), "PYTHONPATH": "core:."} | variables
    done = subprocess.run(command, cwd=ROOT, env=environment, text=True, capture_output=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs_numba_cuda
def test_the_gpu_checks_pass_under_the_simulator():
    assert " passed" in output_of(
        ["make", "test-gpu", f"PYTHON={sys.executable}", "GPU_WHEELS=none", "ARGS=-q"], NUMBA_ENABLE_CUDASIM="1"
    )


@needs_numba_cuda
def test_every_kernel_compiles_for_sm_90():
    lines = output_of([sys.executable, "-m", "tests.cuda.compile_for_sm90"]).splitlines()
    assert sorted(lines) == [
        "c1_pass_in_shared shared",
        "evaluate_points global",
        "pass_in_global global",
        "pass_in_shared shared",
    ]


@pytest.mark.skipif(find_spec("cupy") is not None, reason="CuPy is installed")
def test_cuda_without_the_extra_gives_the_install_command():
    with pytest.raises(LoftlineError, match=r"pip install '\.\[cuda\]'"):
        dab.Smoother(backend="cuda")


@needs_numba_cuda
def test_a_numpy_that_compiles_no_kernel_is_named_at_once():
    script = """
import numpy, loftline.errors
del numpy.row_stack
try:
    import loftline.cuda.device
except loftline.errors.MissingExtraError as error:
    print(error)
"""
    assert "pip install 'numpy<2.5'" in output_of([sys.executable, "-c", script], PYTHONPATH="core:tests/cuda/hostgpu")


def test_auto_does_not_touch_the_gpu():
    dab.Smoother(backend="auto")
    assert "loftline.cuda.worker" not in sys.modules


def test_an_unknown_backend_is_named():
    with pytest.raises(InputError, match="'gpu'; it must be one of auto, numba, cuda"):
        dab.Smoother(backend="gpu")


def test_a_versions_copy_on_the_gpu_can_be_tied_to_its_life():
    version = random_version(MIXED)
    copies = weakref.WeakKeyDictionary({version: 1, version.layout: 2})
    del version
    assert not copies
