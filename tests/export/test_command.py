import runpy
import subprocess
import xml.etree.ElementTree as ET

import casadi
import fmpy
import numpy as np
import pytest
from typer.testing import CliRunner

import loftline
from loftline_cli.main import app
from tests.programs import program

POINT = [0.3, -0.2]


@pytest.fixture(scope="module")
def model():
    inputs = {"alpha": {"range": [0, 1]}, "de": {"range": [-1, 1], "control": True}}
    fitted = loftline.Model({"inputs": inputs, "outputs": {"Cm": "s(alpha) + de*s(alpha)"}})
    x = np.random.default_rng(0).uniform([0, -1], 1, (400, 2))
    fitted.fit(x, np.sin(3 * x[:, :1]) - x[:, 1:])
    return fitted


@pytest.fixture
def export(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("my-f16.loftline")
    return lambda *arguments: CliRunner().invoke(app, ["export", "my-f16.loftline", *arguments])


def test_c_is_the_default_and_links_into_a_users_program(model, export, tmp_path):
    assert export().output.split() == ["Wrote", "my-f16.c", "Wrote", "my_f16.h"]
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "my_f16.h"
        int main(void) {
            double x[MY_F16_INPUTS] = {0.3, -0.2}, value[MY_F16_OUTPUTS], jacobian[MY_F16_OUTPUTS * MY_F16_INPUTS];
            if (my_f16_self_test() || my_f16_evaluate(x, value, jacobian) != MY_F16_INSIDE) return 1;
            printf("%.17g %.17g", value[0], jacobian[1]);
        }""")
    subprocess.run([program("gcc"), "-std=c99", "main.c", "my-f16.c"], check=True)
    printed, expected = subprocess.check_output("./a.out").split(), model.evaluate(POINT)
    assert list(map(float, printed)) == pytest.approx([expected.value[0], expected.jacobian[0, 1]], abs=1e-12)


def test_the_suffix_or_the_option_picks_the_format(model, export):
    assert export("--out", "aero.py").exit_code == export("--format", "casadi").exit_code == 0
    for evaluate in (runpy.run_path("aero.py")["evaluate"], casadi.Function.load("my-f16.casadi")):
        np.testing.assert_allclose(np.array(evaluate(POINT)[1]), model.evaluate(POINT).jacobian, atol=1e-12)
    result = export("-o", "aero.xml", "--property", "alpha=aero/alpha-rad", "--axis", "Cm=PITCH")
    assert "Reads alpha from aero/alpha-rad\nReads de from aero/de\n" in result.output
    assert ET.parse("aero.xml").find("axis").get("name") == "PITCH"


def test_an_fmu_of_either_version_says_when_it_has_no_binary(export, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    for options, version in (([], "2.0"), (["--fmi", "3"], "3.0")):
        assert "sources but no binary" in export("--out", "m.fmu", *options).output
        assert fmpy.read_model_description("m.fmu").fmiVersion == version


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "aero.txt"], "give --format"),
        (["-o", "my-f16.loftline", "--format", "c"], "another name"),
        (["-o", "missing/aero.c"], "cannot write"),
        (["--name", "../aero"], "cannot name an export"),
        (["--tolerance", "0.1"], "only to --format jsbsim"),
        (["--fmi", "3"], "only to --format fmu"),
        (["-o", "aero.xml", "--property", "alpha"], "NAME=VALUE"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(export, tmp_path, arguments, message):
    result = export(*arguments)
    assert result.exit_code == 1 and message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["my-f16.loftline"]
