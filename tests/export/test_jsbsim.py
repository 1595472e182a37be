import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import jsbsim
import numpy as np
import pytest

from benchmarks.versions import random_points, random_version
from loftline import InputError
from loftline.export import to_jsbsim
from loftline.export.jsbsim_tables import property_names
from tests.export.cases import SPECS, case

PITCH = {
    "inputs": {"alpha": {"range": [-0.2, 0.6]}, "mach": {"range": [0.1, 0.8], "cells": 1}},
    "outputs": {"Cm": "s(alpha, mach)"},
}


def write_aircraft(folder, aerodynamics):
    """JSBSim's F-16 airframe with no engine, systems or sockets, and the exported file as its aerodynamics."""
    tree = ET.parse(Path(jsbsim.get_default_root_dir(), "aircraft/f16/f16.xml"))
    tree.getroot()[:] = [part for part in tree.getroot() if part.tag in ("metrics", "mass_balance")]
    ET.SubElement(tree.getroot(), "ground_reactions")
    ET.SubElement(tree.getroot(), "aerodynamics", file="learnt.xml")
    (folder / "plane").mkdir()
    tree.write(folder / "plane/plane.xml")
    (folder / "plane/learnt.xml").write_text(aerodynamics, "utf-8")


def aircraft(folder, aerodynamics):
    write_aircraft(folder, aerodynamics)
    jsbsim.FGJSBBase().debug_lvl = 0
    fdm = jsbsim.FGFDMExec(str(folder))
    fdm.set_aircraft_path(str(folder))
    assert fdm.load_model("plane")
    fdm["ic/h-sl-ft"], fdm["ic/vt-fps"], fdm["ic/alpha-deg"] = 15000, 500, 4
    return fdm


def outputs_in_jsbsim(folder, version, x, tolerance):
    fdm = aircraft(folder, to_jsbsim(version, tolerance=tolerance))
    (inputs, outputs), values = property_names(version.layout.spec, "loftline", {}), []
    for point in x:
        for path, number in zip(inputs, point, strict=True):
            fdm[path] = number
        fdm.run_ic()
        values.append([fdm[path] for path in outputs])
    return np.array(values)


@pytest.mark.parametrize("name", SPECS)
def test_jsbsim_computes_each_output_to_the_tolerance(tmp_path, name):
    version, tolerance = case(name)[0], 0.03 if name == "mixed" else 1e-3
    x = random_points(version, 200)
    error = outputs_in_jsbsim(tmp_path, version, x, tolerance) - version.evaluate(x).value
    spread = np.ptp(version.evaluate(random_points(version, 10_000)).value, axis=0)
    assert (np.abs(error) <= tolerance * spread).all()


def test_tables_follow_the_tangents_beyond_the_ranges(tmp_path):
    version = random_version(PITCH)
    corners = version.layout.centre + version.layout.half_range * np.array([[-3, -1], [1, 20], [1.5, -2]])
    np.testing.assert_allclose(outputs_in_jsbsim(tmp_path, version, corners, 1e-3), version.evaluate(corners).value)


def test_an_output_drives_an_axis_from_the_aircrafts_own_state(tmp_path):
    version, state = random_version(PITCH), {"alpha": "aero/alpha-rad", "mach": "velocities/mach"}
    fdm = aircraft(tmp_path, to_jsbsim(version, "aero", state, axes={"Cm": "PITCH"}, tolerance=1e-4))
    fdm.run_ic()
    for _ in range(5):
        fdm.run()
        reference = fdm["aero/qbar-psf"] * fdm["metrics/Sw-sqft"] * fdm["metrics/cbarw-ft"]
        expected = version.evaluate([fdm[path] for path in state.values()]).value[0]
        assert fdm["moments/m-aero-lbsft"] / reference == pytest.approx(expected, abs=1e-3)


def test_an_input_that_nothing_sets_stops_jsbsim_rather_than_reading_as_zero(tmp_path):
    write_aircraft(tmp_path, to_jsbsim(random_version(PITCH)))
    start = "import jsbsim; f = jsbsim.FGFDMExec('.'); f.set_aircraft_path('.'); f.load_model('plane'); f.run_ic()"
    run = subprocess.run([sys.executable, "-c", start], cwd=tmp_path, capture_output=True, text=True)  # it aborts
    assert run.returncode and "loftline/alpha does not exist" in run.stdout + run.stderr


def test_forces_must_be_of_one_frame():
    version = random_version(PITCH | {"outputs": dict.fromkeys("abc", "alpha")})
    for axes in (("DRAG", "SIDE", "LIFT"), ("X", "Z", "PITCH"), ("AXIAL", "SIDE", "NORMAL")):
        assert to_jsbsim(version, axes=dict(zip("abc", axes, strict=True))).count("<axis ") == 3
    for axes in (("LIFT", "X"), ("SIDE", "Z"), ("DRAG", "NORMAL"), ("AXIAL", "Y")):
        with pytest.raises(InputError, match="not of one frame"):
            to_jsbsim(version, axes=dict(zip("ab", axes, strict=True)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"properties": {"alfa": "aero/alpha-rad"}}, "no input or output 'alfa'"),
        ({"properties": {"alpha": "aero/alpha rad"}}, "not a JSBSim property name"),
        ({"properties": {"alpha": "a/b", "Cm": "a/b"}}, "overwrite"),
        ({"axes": {"Cm": "pitch"}}, "no JSBSim axis 'pitch'"),
        ({"axes": {"Cl": "ROLL"}}, "no output 'Cl'"),
        ({"tolerance": float("nan")}, "between 0 and 1"),
        ({"tolerance": 1e-30}, "raise the tolerance"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        to_jsbsim(random_version(PITCH), **options)
