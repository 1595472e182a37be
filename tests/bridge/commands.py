"""`loftline bridge` in a process of its own."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from loftline.processes import child_environment


@contextmanager
def bridge_command(*arguments):
    """Yields its `port` and what it `printed`. Its `errors` are there once it has stopped, which it must do cleanly."""
    start = "from loftline_cli.main import app; app()"
    command = [sys.executable, "-c", start, "bridge", *arguments, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=child_environment(), text=True, **pipes) as process:
        try:
            printed = ""
            while "Listening" not in printed:
                printed += (line := process.stdout.readline())
                assert line, process.stderr.read()
            yield (bridge := SimpleNamespace(printed=printed, port=int(re.search(r"UDP 127.0.0.1:(\d+)", printed)[1])))
        finally:
            process.send_signal(signal.SIGTERM)
        bridge.errors = process.communicate()[1]
    assert process.returncode == 0, bridge.errors
