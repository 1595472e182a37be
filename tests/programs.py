"""Programs that tests run, which not every machine has. `.ci/run` installs them."""

import os
import shutil

import pytest


def program(name):
    """Its path. Without it the test is skipped, or fails if CI is set."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
