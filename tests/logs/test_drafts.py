"""Drafts for each autopilot's and simulator's names."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.log_writers import write_csv, write_dataflash
from loftline.logs.draft import draft_spec
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples
from loftline.logs.survey import survey
from tests.logs.commands import next_command, run
from tests.logs.flights import smooth_noise

pytestmark = pytest.mark.usefixtures("folder")

ROWS = 1500
T = np.arange(ROWS) / 100


def wandering(names, seed=0):
    return dict(zip(names, smooth_noise(np.random.default_rng(seed), ROWS, 2, 0.01, len(names)).T, strict=True))


def drafted(path):
    """The draft, which must read its own log, and the inputs of each of its formulas."""
    spec = draft_spec(survey(path, LogOptions())).spec
    assert len(read_samples(spec, [path]).x) > 0.9 * ROWS
    return spec, {
        name: {spec.input_names[i] for i in own} for name, own in zip(spec.output_names, spec.slopes, strict=True)
    }


def test_blackbox_time_is_microseconds_and_its_gyros_are_the_outputs():
    names = [f"{name}[{k}]" for name in ("axisP", "rcCommand", "gyroADC", "accSmooth", "motor") for k in range(3)]
    path = write_csv(Path("log.csv"), loopIteration=T, time=5e4 * T, **wandering(names), rxFlightChannelsValid=T > 1)
    path.write_text('"Product","Blackbox flight data recorder"\n"rollPID","45,80,40"\n' + path.read_text())
    spec, formulas = drafted(path)
    assert formulas == {f"gyroADC_{k}": {"motor_0", "motor_1", "motor_2"} for k in range(3)}
    np.testing.assert_allclose(np.diff(read_samples(spec, [path]).t), 5e-4)


def test_an_unnamed_clock_that_steps_by_500_is_taken_for_microseconds():
    write_csv(Path("log.csv"), time=5e4 * T, **wandering(["u", "y"]))
    assert next_command(run("inspect log.csv")).endswith("--time-unit us")


def test_with_no_name_like_a_gyro_there_is_no_draft():
    write_csv(Path("log.csv"), t=T, **wandering(["x", "y", "z", "battery"]), is_flying=T > 1)
    printed = run("inspect log.csv")
    assert "No draft" in printed and "--output" in printed and "[outputs]" not in printed
    assert "--output" in run("inspect log.csv --out spec.toml", status=1) and not Path("spec.toml").exists()


def test_a_draft_that_could_not_be_fitted_is_not_offered():
    write_csv(Path("log.csv"), t=T[:30], **{name: values[:30] for name, values in wandering(["m1", "gyro_x"]).items()})
    assert "No draft: a draft could not be fitted" in run("inspect log.csv")


JSBSIM = {
    "properties": ("/fdm/jsbsim/fcs/{}-pos-{}", "/fdm/jsbsim/velocities/{}-rad_sec", "/fdm/jsbsim/aero/{}-deg"),
    "headings": ("{} Position ({})", "{} (deg/s)", "{} (deg)"),
}


@pytest.mark.parametrize("style", JSBSIM)
def test_a_jsbsim_wing_gets_one_of_each_surface_and_its_states(style):
    surface, rate, angle = JSBSIM[style]
    moved = wandering(["elevator", "left-aileron", "rudder"], seed=1)
    moved["right-aileron"] = -moved["left-aileron"]
    columns = {surface.format(name, "norm"): np.where(v > 0, v, 0.6 * v) for name, v in moved.items()}
    columns |= {surface.format(name, "rad"): 0.3 * values for name, values in moved.items()}
    columns |= wandering([*map(rate.format, "pqr"), *map(angle.format, ("alpha", "beta")), "Altitude"])
    spec, formulas = drafted(write_csv(Path("log.csv"), Time=T, **columns))
    controls = [spec.inputs[index] for index in spec.controls]
    assert [(entry.unit, entry.lag) for entry in controls] == [("rad", 0)] * 3
    states = {name: own - {entry.name for entry in controls} for name, own in formulas.items()}
    assert states == {"p_dot": {"p", "r", "beta"}, "q_dot": {"q", "alpha"}, "r_dot": {"p", "r", "beta"}}
    run(next_command(run("inspect log.csv --out spec.toml")))


def test_a_wing_with_no_vanes_gets_alpha_from_its_body_velocities():
    columns = wandering(["elevator", "pitch_rate", "w_body", "u_body"])
    columns["u_body"] += 25
    spec, formulas = drafted(path := write_csv(Path("log.csv"), t=T, **columns))
    assert formulas == {"q_dot": {"alpha", "q", "elevator"}}
    np.testing.assert_allclose(np.tan(read_samples(spec, [path]).x[:, 0]), columns["w_body"] / columns["u_body"])


@pytest.mark.parametrize("airspeed", [0, 20])
def test_ardupilot_is_a_wing_if_its_pitot_tube_says_so(airspeed):
    a, b, c, d, e = wandering("abcde").values()
    messages = {
        "IMU": ("Qff", "TimeUS,GyrX,GyrY", (a, b)),
        "RCOU": ("Qfff", "TimeUS,C1,C2,C5", (c, d, T > 5)),
        "ARSP": ("Qf", "TimeUS,Airspeed", (airspeed + e,)),
    }
    micros = (1e6 * T).astype(int)
    tables = {name: (*head, list(zip(micros, *columns, strict=True))) for name, (*head, columns) in messages.items()}
    _, formulas = drafted(write_dataflash(Path("log.bin"), tables))
    servos = {"RCOU_C1", "RCOU_C2"}
    wing = {"p_dot": {"p", "airspeed", *servos}, "q_dot": {"q", "airspeed", *servos}}
    assert formulas == (wing if airspeed else {"IMU_GyrX": servos, "IMU_GyrY": servos})


def test_a_px4_vtol_gets_its_motors_and_its_servos():
    topics = {
        "actuator_motors": ["control[0]", "control[1]"],
        "actuator_servos": ["control[0]"],
        "actuator_outputs": ["output[0]"],
        "vehicle_angular_velocity": ["xyz[1]", "xyz_derivative[1]"],
    }
    for seed, (topic, fields) in enumerate(topics.items()):
        write_csv(Path(f"log_7_{topic}_0.csv"), timestamp=1e6 * T, **wandering(fields, seed))
    spec, formulas = drafted(Path())
    controls = {"actuator_motors_control_0", "actuator_motors_control_1", "actuator_servos_control_0"}
    assert formulas == {"q_dot": {"q", *controls}} and spec.outputs[0].unit == "rad/s"
