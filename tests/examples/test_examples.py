"""Each example, run as its reader would run it, learns the answer that was planted in it."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from loftline.processes import child_environment
from tests.paths import ROOT
from tests.programs import program

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(service, client):
    def run(interpreter, script, model):
        environment = child_environment() | {"no_proxy": "127.0.0.1"}
        result = subprocess.run(
            [interpreter, EXAMPLES / script, service], env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        client.delete(f"example-{model}")
        return result.stdout.splitlines()

    return run


def table(lines):
    return np.array([[float(text) for text in re.findall(r"[-+]?[\d.]+", line)] for line in lines if " s  " in line])


def test_a_controller_of_30_lines_flies_through_a_reversal(run):
    assert len((EXAMPLES / "own_controller.py").read_text().splitlines()) <= 30
    t, effectiveness, error = table(run(sys.executable, "own_controller.py", "roll")).T
    np.testing.assert_allclose(effectiveness, np.where(t <= 10, 12, -12), rtol=0.1)
    assert len(t) == 10 and abs(error).max() < 0.2


def test_a_multirotor_loses_thrust_and_keeps_its_place(run):
    lines = run(sys.executable, "multirotor.py", "quadrotor")
    rows = table(lines)
    t, shares, drift = rows[:, 0], rows[:, 1:5], rows[:, 5]
    np.testing.assert_allclose(shares[0], 1, atol=0.1)
    np.testing.assert_allclose(shares[t <= 5][1:], 1, atol=0.05)
    np.testing.assert_allclose(shares[t > 5], [[0.6, 1, 1, 1]] * 5, atol=0.08)
    changes = [float(text) for text in re.findall(r"change at (\S+) s", "\n".join(lines))]
    assert changes and all(5 <= change < 5.3 for change in changes)
    assert drift.max() < 0.1


def test_curl(run):
    program("curl")
    reply = json.loads(run("sh", "curl.sh", "pitch")[-1])
    np.testing.assert_allclose(reply["jacobian"], [[-0.8, -0.5]], atol=0.01)


def test_node(run):
    node = program("node")
    if not (EXAMPLES / "node/node_modules").exists():
        pytest.skip("run npm install in examples/node, as make test does")
    reply = json.loads(run(node, "node/client.js", "parabola")[-1])
    np.testing.assert_allclose(reply["value"] + reply["jacobian"], [0.45, 1, 2], atol=0.02)
    assert reply["identified"] == [True, True]
