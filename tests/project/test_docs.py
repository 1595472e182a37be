"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import loftline
from loftline_cli.main import app
from tests.paths import ROOT
from tests.programs import program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", Path(ROOT, "docs", page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_python(page, url="", **names):
    """Run a page's Python examples in turn, given the names that it takes for granted. Returns all names."""
    for code in blocks(page, "python"):
        exec(re.sub(r"\w+://127.0.0.1:8750", url, code), names)
    return names


def run_commands(script):
    for line in script.replace("\\\n", "").splitlines():
        result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:])
        assert result.exit_code == 0, result.output


@pytest.fixture
def pitch():
    """A fitted model whose Cm_de is -0.5, with its rows."""
    Path("f16.toml").write_text(
        "[inputs]\nalpha = { range = [0, 1] }\nmach = { range = [0, 1] }\nde = { range = [0, 1], control = true }\n"
        '[outputs]\nCm = "s(alpha) + mach + de"'
    )
    x = np.random.default_rng(0).uniform(0, 0.7, (300, 3))
    y, t, model = x[:, :1] ** 2 - 0.5 * x[:, 2:], np.arange(300) / 100, loftline.Model("f16.toml")
    model.fit(x, y, t)
    return {"model": model, "x": x, "y": y, "t": t}


def test_getting_started_closes_a_loop_and_fits_its_log(service, client):
    Path("roll.toml").write_text(*blocks("getting-started.md", "toml"))
    names = run_python("getting-started.md", service)
    (event,) = client.events("roll")
    client.delete("roll")
    assert (names["effectiveness"], event.gain) == pytest.approx((-12, -1), rel=0.1)
    assert np.abs(names["rows"])[:, 1].max() < 1

    run_commands(*(block for block in blocks("getting-started.md", "sh") if "loftline fit" in block))
    assert loftline.load("roll.loftline").evaluate([0, 0]).jacobian[0] == pytest.approx([-2, 12], rel=0.1)
    assert Path("roll.html").exists() and Path("roll.c").exists()


def test_the_model_in_python():
    assert run_python("model.md")["model"].checkpoints == ("healthy",)


def test_the_whole_loop(service, client):
    names = run_python("controllers.md", service)
    client.delete("indi")
    assert names["reply"].identified[:, list(names["link"].spec.input_names).index("da")].any()


def test_the_client(service, client, pitch):
    pitch["model"].save("fitted.loftline")
    link, rest = blocks("client.md", "python")
    exec(link.replace("ws://127.0.0.1:8750", service), pitch)
    assert client.status("f16").samples == 600
    exec(rest.replace("http://127.0.0.1:8750", service), pitch)
    client.delete("f16")
    assert loftline.load("flown.loftline").samples == 600


def test_the_protocols_curl_lines(service, client):
    program("curl")
    script = blocks("protocol.md", "sh")[0].replace("curl", "echo; curl -s --noproxy '*'")
    printed = subprocess.check_output(["sh", "-c", script.replace("localhost:8750", service)])
    client.delete("wing")
    _, learnt, asked = map(json.loads, printed.strip().splitlines())
    assert learnt["accepted"] == 2 and asked["inputs"] == ["alpha", "de"]


def test_exports(pitch, monkeypatch):
    pitch["model"].save("f16.loftline")
    run_commands("".join(blocks("export.md", "sh")))
    monkeypatch.syspath_prepend(Path.cwd())
    assert run_python("export.md", x=pitch["x"])["jacobian"].shape == (1, 3)
    assert sys.modules.pop("f16").evaluate(pitch["x"][0])[1][0, 2] == pytest.approx(-0.5, abs=1e-3)


def test_fitting_density_and_the_pass(pitch):
    assert run_python("fitting.md", **pitch)["report"].held_out_r2[0] > 0.99
    points = dict.fromkeys(("points", "queries", "more"), pitch["x"])
    assert run_python("density.md", loftline=loftline, **pitch, **points)["density"].pdf([[0.3] * 3]) > 1
    smooth = run_python("dab.md")["smooth"]
    np.testing.assert_allclose(smooth[:-1, :, -1], smooth[1:, :, 0], atol=1e-12)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_specs_are_accepted_and_links_lead_somewhere(page):
    for spec in map(tomllib.loads, blocks(page, "toml")):
        if {"inputs", "outputs"} <= set(spec):
            loftline.read_spec(spec)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
