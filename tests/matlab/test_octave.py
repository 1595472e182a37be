"""The MATLAB client in Octave, against a real server, with the Python client as the reference."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import loftline
from loftline_client import Client, matlab
from tests.paths import ROOT
from tests.programs import program
from tests.serving import SPEC, samples, threaded_server


@pytest.fixture
def octave(tmp_path):
    """Runs a script with some variables set. Returns its variables, and what it printed."""

    def run(script, **variables):
        program("curl")
        (scratch := tmp_path / "it's $a folder").mkdir(exist_ok=True)
        scipy.io.savemat(tmp_path / "in.mat", {"nothing": 0, **variables})
        (tmp_path / "script.m").write_text(f"load in.mat\n{script}\nclear model\nsave -v6 out.mat", "utf-8")
        command = [program("octave-cli"), "--norc", "--no-history", "--path", *matlab.__path__, "script.m"]
        environment = os.environ | {"TMPDIR": str(scratch), "LANG": "C.UTF-8"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr, list(scratch.iterdir())) == (0, "", [])
        return scipy.io.loadmat(tmp_path / "out.mat", simplify_cells=True), done.stdout

    return run


def test_the_manuals_example(octave, service, name):
    folder = subprocess.check_output([sys.executable, "-m", "loftline_client.matlab"], cwd=ROOT / "clients", text=True)
    assert Path(folder.strip(), "Loftline.m").is_file()
    (script,) = re.findall(r"```matlab\n(.*?)```", (ROOT / "docs/matlab.md").read_text(), re.DOTALL)
    found, printed = octave(script.replace("http://127.0.0.1:8750", service).replace("'pitch'", repr(name)))
    assert found["here"]["jacobian"][1] == pytest.approx(-0.7, abs=0.01) and "identified = 1" in printed


def test_every_call_agrees_with_the_python_client(octave, service, client, name, tmp_path):
    x, y, t = map(np.concatenate, zip(samples(600), samples(300, 1, gain=-2, start=6), strict=True))
    points = np.array([[0.1 + 0.2, 1e-20], [-0.5, 0.7], [3, 0]])
    script = """
        model = Loftline([url '/'], name);
        model.create(spec);
        blank = model.assess(points(1, :));
        model.learn(x(1:599, :), y(1:599, :), t(1:599));
        model.learn(x(600, :)', y(600, :), t(600));
        model.checkpoint('healthy');
        model.learn(x(601:end, :), y(601:end, :), t(601:end));
        changes = model.getEvents(); later = model.getEvents(changes(end).number);
        broken = model.evaluate(points(1, :));
        model.reset(); model.rollback('healthy');
        frozen = model.freeze(); resumed = model.resume(); model.forgetCheckpoint('healthy');
        many = model.assess(points); status = model.status();
        model.download('my model.loftline');
    """
    found = octave(script, url=service, name=name, spec=SPEC, x=x, y=y, t=t, points=points)[0]
    estimate, assessment, many = client.evaluate(name, points), client.assess(name, points), found["many"]
    assert client.spec(name) == loftline.read_spec(SPEC) and many["version"] == estimate.version
    for source, keys in ((estimate, ("value", "inside")), (assessment, ("coverage",))):
        for key in keys:
            np.testing.assert_array_equal(many[key], getattr(source, key))
    for source, key in ((estimate, "jacobian"), (assessment, "jacobian_std"), (assessment, "identified")):
        np.testing.assert_array_equal(np.moveaxis(many[key], 2, 0), getattr(source, key))
    assert found["broken"]["jacobian"][0, 1] < -1.5 and many["jacobian"][0, 1, 0] > 1.5
    assert not found["blank"]["identified"].any() and not np.isnan(found["blank"]["jacobian_std"]).any()
    assert np.ravel(found["changes"])[0]["t"] == pytest.approx(6, abs=0.5) and not len(found["later"])
    assert (found["frozen"]["frozen"], found["resumed"]["frozen"], found["status"]["samples"]) == (1, 0, 900)
    assert not client.status(name).checkpoints
    np.testing.assert_array_equal(loftline.load(tmp_path / "my model.loftline").evaluate(points).value, many["value"])


def test_tokens_odd_text_and_refusals(octave, tmp_path):
    token, output = """a"b\\c'$(d)`e`%s/""", 'C_λ "%d\\'
    script = r"""
        model = Loftline(url, 'm', token);
        model.create('{"inputs": {"a": {"range": [0, 1]}}, "outputs": {"C_λ \"%d\\": "a"}}');
        a = mod(0.37 * (1:300), 1); model.learn(a, 1e-19 * a(:));
        line = model.evaluate([0.2 0.4]);
        calls = {@() model.learn([0 1], [1 2 3]), @() model.learn(Inf, 1), @() model.checkpoint('../file'), ...
                 @() model.create('wing.toml'), @() status(Loftline(url, 'm', 'wrong')), ...
                 @() Loftline('file:///a', 'm')};
        for k = 1:numel(calls)
            try, calls{k}(); catch problem, disp([problem.identifier ' ' problem.message]); end
        end
        model.download('m.loftline'); model.remove();
        clear calls problem
    """
    with threaded_server(tmp_path / "data", token=token) as server, Client(server.url, token) as client:
        found, printed = octave(script, url=server.url, token=token)
        assert client.models() == []
    model = loftline.load(tmp_path / "m.loftline")
    assert model.spec.output_names == (output,) and found["line"]["value"][1] > 1e-20
    np.testing.assert_array_equal(found["line"]["value"], model.evaluate([0.2, 0.4]).value[:, 0])
    expected = [
        "refused .*rows.*422",
        r"input x\(1, 1\) is inf",
        "input a name",
        "input .*json",
        "refused .*401",
        "input the URL",
    ]
    assert re.match("".join(f"Loftline:{pattern}.*\n" for pattern in expected), printed), printed
    script = "model = Loftline(url, 'm'); try, model.status(); catch, [message, kind] = lasterr(); end"
    assert octave(script, url=server.url)[0]["kind"] == "Loftline:disconnected"
