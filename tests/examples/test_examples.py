"""Each example, run as its reader would run it, learns the answer that was planted in it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import programs

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(service, client):
    def run(program, script, model):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "no_proxy": "127.0.0.1"}
        result = subprocess.run([program, EXAMPLES / script, service], env=environment, capture_output=True, text=True)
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
    np.testing.assert_allclose(shares[t <= 5], 1, atol=0.05)
    np.testing.assert_allclose(np.median(shares[t > 5], axis=0), [0.6, 1, 1, 1], atol=0.2)
    assert 5 <= float(re.search(r"change at (\S+) s", "\n".join(lines))[1]) < 5.2
    assert drift.max() < 0.1


def test_curl(run):
    programs.program("curl")
    reply = json.loads(run("sh", "curl.sh", "pitch")[-1])
    np.testing.assert_allclose(reply["jacobian"], [[-0.8, -0.5]], atol=0.01)


@pytest.mark.skipif(not (EXAMPLES / "node/node_modules").exists(), reason="run npm install in examples/node")
def test_node(run):
    reply = json.loads(run(programs.program("node"), "node/client.js", "parabola")[-1])
    np.testing.assert_allclose(reply["value"] + reply["jacobian"], [0.45, 1, 2], atol=0.02)
    assert reply["identified"] == [True, True]
