"""What a server takes from the machine that it starts on."""

import subprocess
import sys

import pytest

from loftline.processes import child_environment
from loftline_service import launch, settings
from loftline_service.cgroups import memory_limits
from loftline_service.settings import StartError

GIB, V1_UNLIMITED = 1 << 30, 9223372036854771712
V1, V2 = "memory.limit_in_bytes", "memory.max"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {V2: GIB}),
        ("0::/a.slice/b.service", {f"a.slice/{V2}": GIB, f"a.slice/b.service/{V2}": "max"}),
        ("4:memory:/docker/1f\n1:cpu:/\n0::/", {f"memory/{V1}": GIB}),
        ("4:hugetlb,memory:/a/b:c", {f"memory/{V1}": V1_UNLIMITED, f"memory/a/b:c/{V1}": GIB, f"memory/z/{V1}": 1}),
        ("unreadable", {f"memory/{V1}": GIB}),
    ],
)
def test_the_budget_is_three_quarters_of_the_container(tmp_path, monkeypatch, membership, files):
    tree = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{path}": text for path, text in files.items()}
    for path, text in tree.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    monkeypatch.setattr(settings, "memory_limits", lambda: memory_limits(tmp_path))
    assert settings.Settings().max_total_bytes == 0.75 * GIB


def test_a_child_that_hangs_is_stopped(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import time; time.sleep(600)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(launch, "LISTEN_SECONDS", 0.1)
    with pytest.raises(StartError, match=r"not listening after 0\.1 s"), launch.local_service():
        pass


def test_nothing_reads_stdin_while_the_child_loads_its_libraries():
    script = """
import os, threading
from loftline_service import __main__ as child
child.serve = lambda *_: print(threading.active_count(), os.path.samestat(os.fstat(0), os.stat(os.devnull)))
child.main()
"""
    printed = subprocess.check_output([sys.executable, "-c", script], input=b"{}\n", env=child_environment())
    assert printed.split() == [b"1", b"True"]
