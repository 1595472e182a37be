"""Programs that tests run, which not every machine has. `.ci/run` installs them."""

import os
import shutil

import pytest


def program(name, *other_names):
    """Its path. Without it the test is skipped, or fails if CI is set."""
    folders = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    path = next(filter(None, (shutil.which(each, path=folders) for each in (name, *other_names))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
