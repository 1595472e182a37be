"""`loftline bridge` in a process of its own."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def bridge_command(*arguments):
    """Yields its `port` and what it `printed`. Its `errors` are there once it has stopped, which it must do cleanly."""
    start = f"import sys; sys.path[:] = {sys.path!r}; from loftline_cli.main import app; app()"
    command = [sys.executable, "-c", start, "bridge", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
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
