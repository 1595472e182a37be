"""FMPy, which shares no code with the export, validates, builds and simulates it."""

import subprocess
import xml.etree.ElementTree as ET
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import fmpy
import numpy as np
import pytest
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu

from benchmarks.versions import random_version
from loftline import InputError
from loftline.export import to_c, to_fmu
from loftline.export.fmu.units import read_unit
from tests.export.cases import assert_agrees, case
from tests.programs import program

both_versions = pytest.mark.parametrize("fmi", [2, 3])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CC", f"{program('gcc')} -pedantic -Wall -Wextra -Werror")


def write(version, fmi, name="aero"):
    fmu = to_fmu(version, name, fmi)
    Path("aero.fmu").write_bytes(fmu.archive)
    assert validate_fmu("aero.fmu") == []
    return fmu, fmpy.read_model_description("aero.fmu")


def assert_simulates(path, version, x, kind):
    inputs, (m, n) = version.layout.spec.input_names, version.gains.shape
    signals = np.array([(t, *row) for t, row in enumerate(x)], [(name, float) for name in ("time", *inputs)])
    options = {"input": signals, "stop_time": len(x) - 1, "output_interval": 1, "step_size": 1, "solver": "Euler"}
    outputs = [variable.name for variable in fmpy.read_model_description(path).modelVariables][: n + m + m * n]
    result = np.array(fmpy.simulate_fmu(path, fmi_type=kind, output=[*outputs, "inside"], **options).tolist())
    _, given, value, jacobian, inside = np.split(result, np.cumsum([1, n, m, m * n]), axis=1)
    assert len(np.unique(given, axis=0)) >= len(x) - 1
    assert_agrees(version, given, value, jacobian.reshape(-1, m, n))
    np.testing.assert_array_equal(inside[:, 0], version.evaluate(given).inside)


@contextmanager
def instance(description):
    fmu = fmpy.instantiate_fmu(fmpy.extract("aero.fmu", Path.cwd() / "aero"), description, "CoSimulation")
    two = description.fmiVersion == "2.0"
    try:
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()
        yield (fmu, fmu.setReal, fmu.getReal) if two else (fmu, fmu.setFloat64, fmu.getFloat64)
    finally:
        fmu.freeInstance()


@both_versions
@pytest.mark.parametrize("name", ["mixed", "names"])
def test_it_agrees_with_evaluate_in_both_interfaces(name, fmi):
    version, x = case(name)
    fmu, description = write(version, fmi)
    assert fmu.no_binary is None
    spec, names = version.layout.spec, [variable.name for variable in description.modelVariables]
    derivatives = [f"d{output}_d{by}" for output in spec.output_names for by in spec.input_names]
    assert tuple(names[: len(spec.inputs)]) == spec.input_names
    assert [output.variable.name for output in description.outputs] == [*spec.output_names, *derivatives]
    for kind in ("ModelExchange", "CoSimulation"):
        assert_simulates("aero.fmu", version, x, kind)


@both_versions
def test_with_no_compiler_the_sources_build_elsewhere_against_the_standards_headers(monkeypatch, fmi):
    version, x = case("line")
    gcc, headers = program("gcc"), Path(fmpy.__file__).parent / "c-code"
    monkeypatch.setenv("CC", "no-such-compiler")
    fmu, description = write(version, fmi, "string")
    assert "found no no-such-compiler" in fmu.no_binary and fmpy.supported_platforms("aero.fmu") == ["c-code"]
    sources = Path(fmpy.extract("aero.fmu", Path.cwd() / "aero"), "sources")
    assert (sources / "string_model.c").read_text() == to_c(version, "string_model").source
    library = Path("aero/binaries", fmpy.platform if fmi == 2 else fmpy.platform_tuple, "string")
    library.parent.mkdir(parents=True)
    files = [sources / file for file in description.buildConfigurations[0].sourceFileSets[0].sourceFiles]
    options = ["-std=c99", "-Wall", "-Wmissing-prototypes", "-Werror", "-shared", "-fPIC", "-I", headers, "-I", sources]
    subprocess.run([gcc, *options, *files, "-o", library.with_suffix(fmpy.sharedLibraryExtension)], check=True)
    assert_simulates(str(sources.parent), version, x, "CoSimulation")


def test_a_compiler_that_fails_is_quoted(monkeypatch):
    monkeypatch.setenv("CC", f"{program('gcc')} --no-such-option")
    assert "--no-such-option" in write(case("line")[0], 2)[0].no_binary


@both_versions
def test_states_are_restored_and_bad_input_is_named(fmi, capfd):
    version = case("line")[0]
    with instance(write(version, fmi)[1]) as (fmu, put, get):
        state = "FMUstate" if fmi == 2 else "FMUState"
        put([0], [1.5])
        saved = getattr(fmu, f"serialize{state}")(getattr(fmu, f"get{state}")())
        put([0], [np.nan])
        with pytest.raises(FMICallException):
            get([2])
        assert "input a is nan" in capfd.readouterr().out
        for call in (lambda: put([2], [0.0]), lambda: get([99])):
            with pytest.raises(FMICallException):
                call()
        getattr(fmu, f"set{state}")(getattr(fmu, "deSerializeFMUstate" if fmi == 2 else "deserializeFMUState")(saved))
        assert get([2]) == pytest.approx(version.evaluate([1.5, 0]).value, abs=1e-13)
        fmu.reset()
        assert get([0, 1]) == [1, 0]


@both_versions
def test_units_and_names_that_clash(monkeypatch, fmi):
    monkeypatch.setenv("CC", "no-such-compiler")
    units = {"p": "deg/s", "time": "degC", "da": "<PWM>\x01", "n": "g", "u": None}
    outputs = {
        "p": {"formula": "p + da", "unit": "rad/s", "differentiate": True},
        "q": {"formula": "u", "unit": "deg/s^2", "differentiate": True},
        "Cm": "time",
        "dCm_dp": "n",
    }
    inputs = {name: {"range": [0, 1], "unit": unit} for name, unit in units.items()}
    description = write(random_version({"inputs": inputs, "outputs": outputs}), fmi)[1]
    unit = {variable.name: variable.unit for variable in description.modelVariables}
    assert [unit[name] for name in units] == ["deg/s", "degC", "<PWM>\\x01", "g", None]
    assert [unit[name] for name in ("p_", "q", "Cm", "dCm_dp", "dCm_dp_", "dq_du")] == [
        *("(rad/s)/s", "deg/s^2", None, None, "1/(deg/s)", "deg/s^2")
    ]
    with ZipFile("aero.fmu") as archive:
        root = ET.fromstring(archive.read("modelDescription.xml"))
    base = {each.get("name"): {k: float(v) for one in each for k, v in one.items()} for each in root.iter("Unit")}
    assert base[unit["dp_dp"]] == pytest.approx({"s": -1, "factor": 180 / np.pi, "offset": 0})
    assert base["degC"] == pytest.approx({"K": 1, "factor": 1, "offset": 273.15})
    assert base[unit["dCm_dtime"]] == pytest.approx({"K": -1, "factor": 1, "offset": 0})
    assert base["g"] == base[unit["dp_dda"]] == {}


def test_a_unit_that_could_be_misread_is_only_a_label():
    assert [read_unit(text).powers for text in ("Nm", "dB", "dB/s", "Ym9.Ym9", "PWM")] == [None] * 5
    assert read_unit("N*m").powers == {"kg": 1, "m": 2, "s": -2}


def test_an_unknown_version_of_the_standard_is_refused():
    with pytest.raises(InputError, match="2 or 3"):
        to_fmu(case("line")[0], fmi=1)
