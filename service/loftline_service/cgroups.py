"""The memory limits that Linux's control groups put on this process."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

# By the controller's name in /proc/self/cgroup, where version 2 has none: its mount point and its limit's file.
LIMIT_FILES = {"": ("sys/fs/cgroup", "memory.max"), "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes")}


def memory_limits(root: Path = Path("/")) -> Iterator[int]:
    """In bytes. The limit of every group above ours binds too, and a container may see its own group as the top."""
    groups = dict.fromkeys(LIMIT_FILES, "/")
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group)
    for controller, (mount, file) in LIMIT_FILES.items():
        ours = PurePosixPath(groups[controller].lstrip("/"))
        for level in (ours, *ours.parents):
            with suppress(OSError, ValueError):  # absent, or "max"
                yield int((root / mount / level / file).read_text())
