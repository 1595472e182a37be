"""Kernels as one program, and groups of them on several cores. The kernels here are tiny, so as to compile quickly."""

import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from loftline.jit import inline, kernel
from loftline.packed import Packed, unpack
from loftline.processes import child_environment

JOBS = """
import os, sys
from loftline import compiling
from loftline.jit import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def triple(x):
    return 3 * x

def first():
    assert double(1) == 2
    if os.environ["FIRST_WAITS"]:
        from tests.serving import eventually
        eventually(lambda: os.path.exists("begun"))

def second():
    open("begun", "w").close()
    if os.environ["CHILD_DIES"] and not told:
        os._exit(1)
    assert triple(1) == 3

told = []

def main():
    compiling.usable_cores = lambda: 2
    compiling.load_kernels([first, second], lambda done, total: told.append(f"{done}/{total}"))
    print(*told, "compiled" if triple.stats.cache_misses else "loaded")
"""


def start(folder, cache, waits=True, dies=False):
    (folder / "jobs.py").write_text(JOBS)
    chosen = {"NUMBA_CACHE_DIR": str(cache), "FIRST_WAITS": "1" * waits, "CHILD_DIES": "1" * dies}
    environment = child_environment() | chosen
    environment["PYTHONPATH"] += os.pathsep + str(folder)
    command = [sys.executable, "-c", "import jobs; jobs.main()"]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


def test_a_child_compiles_what_the_parent_then_loads(tmp_path):
    assert start(tmp_path, tmp_path / "cache") == "0/2 1/2 2/2 loaded"


def test_the_work_of_a_child_that_dies_is_done_by_the_parent(tmp_path):
    assert start(tmp_path, tmp_path / "cache", dies=True) == "0/2 1/2 2/2 compiled"


def test_with_no_cache_to_write_the_parent_compiles_all(tmp_path):
    (tmp_path / "file").touch()
    assert start(tmp_path, tmp_path / "file" / "cache", waits=False) == "0/2 1/2 2/2 compiled"


class Inner(NamedTuple):
    counts: np.ndarray
    table: np.ndarray


class Outer(NamedTuple):
    flags: np.ndarray
    inner: Inner


@inline
def _corner(inner, step):
    counts, table = inner
    counts[0] += step
    return table[-1, -1] * counts[0]


@kernel
def _twice(inner):
    return _corner(inner, 1) + _corner(inner, 2)


@kernel
def _read(packed):
    outer = unpack(packed)
    return _twice(outer.inner) + _twice(outer[-1]) * outer.flags[1]


@pytest.fixture
def outer():
    return Outer(np.array([False, True]), Inner(np.zeros(1, np.int64), np.arange(6.0).reshape(2, 3)))


def test_a_packed_tuple_is_read_by_name_by_position_and_by_unpacking(outer):
    assert _read(Packed(outer)) == 5 * (1 + 3 + 4 + 6)
    assert outer.inner.counts[0] == 6


def test_a_kernel_can_be_called_by_python_and_by_plain_numba_code(outer):
    assert _twice(outer.inner) == 5 * (1 + 3)
    assert numba.njit(lambda inner: _twice(inner))(outer.inner) == 5 * (4 + 6)
