"""The commands, as a user runs them, on logs with planted answers."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import loftline
from benchmarks.log_writers import write_csv
from loftline_cli.main import app
from tests.logs.commands import Page, next_command, row, run
from tests.logs.flights import lagged
from tests.paths import ROOT

ROWS = 3000
T = np.arange(ROWS) / 100
DOC = ROOT / "docs" / "logs.md"


pytestmark = pytest.mark.usefixtures("folder")


def fit(inputs, formula, **columns):
    Path("spec.toml").write_text(f'[inputs]\n{inputs}\n[outputs]\ny = "{formula}"\n')
    write_csv(Path("log.csv"), t=T, **columns)
    return run("fit spec.toml log.csv --out model.loftline"), loftline.load("model.loftline")


def ranges(*names):
    return "\n".join(f"{name} = {{ range = [-1, 1] }}" for name in names)


def signals(count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, ROWS))


def test_the_documented_walk_from_inspect_to_export():
    """A quadrotor with a lag of 60 ms, logged in milliseconds and degrees."""
    random = np.random.default_rng(0)
    commands = 1500 + np.repeat(random.uniform(-100, 100, (ROWS // 10, 4)), 10, axis=0)
    gains = np.array([[-2, -2, 2, 2], [3, -3, -3, 3]])
    motors = lagged(np.repeat(commands - 1500, 10, axis=0), 0.06, 0.001)
    gyros = 0.001 * np.cumsum(motors @ gains.T, axis=0)[9::10] + random.normal(0, 0.02, (ROWS, 2))
    columns = {f"m{k + 1}": commands[:, k] for k in range(4)}
    write_csv(
        Path("flight.csv"), time_ms=1e3 * T, **columns, **{"gyro_x (deg/s)": gyros[:, 0], "gyro_y (deg/s)": gyros[:, 1]}
    )

    walk = re.search(r"```sh\n(.*?)```", DOC.read_text(encoding="utf-8"), re.DOTALL)[1]
    steps = [shlex.split(line, comments=True) for line in walk.splitlines()]
    assert (steps[0][1], steps[-1][1]) == ("inspect", "export")
    printed = {step[1]: run(shlex.join(step[1:])) for step in steps}

    assert row(printed["inspect"], "gyro_x").split()[:4] == ["gyro_x", "deg/s", "3,000", "100"]
    model = loftline.load("quad.loftline")
    assert [entry.lag for entry in model.spec.inputs] == pytest.approx([0.06] * 4, rel=0.06)
    np.testing.assert_allclose(model.evaluate([1500] * 4).jacobian, gains, rtol=0.05)
    assert "warning" not in printed["fit"]
    assert "held-out R2" in Path("quad.html").read_text(encoding="utf-8")
    assert list(Path().rglob("*.c"))


def test_a_command_logged_before_its_clip_has_the_true_gain_once_limits_are_declared():
    (u,) = signals(1)
    _, model = fit("u = { range = [-1, 1], control = true, limits = [-0.5, 0.5] }", "u", u=u, y=2 * u.clip(-0.5, 0.5))
    assert model.evaluate([0.2]).jacobian.item() == pytest.approx(2, rel=1e-3)


def test_held_out_error_is_printed_beside_a_lines():
    u, noise = signals(2)
    printed, _ = fit(ranges("u"), "s(u)", u=u, y=u**2 + 0.1 * noise)
    rms, r2, linear_rms, linear_r2 = map(float, row(printed, "y ").split()[1:])
    assert (rms, linear_rms) == pytest.approx((0.1 * noise.std(), np.std(u**2 + 0.1 * noise)), rel=0.05)
    assert r2 > 0.95 and linear_r2 < 0.01


def test_each_derivative_that_the_log_cannot_identify_gets_its_reason():
    a, b, faint, noise = signals(4)
    columns = {"a": a, "still": 0 * a, "b": b, "tied": -0.5 * b, "faint": 0.002 * faint}
    printed, _ = fit(ranges(*columns), " + ".join(columns), **columns, y=a + b + 0.002 * faint + 0.3 * noise)
    assert float(row(printed, "d y / d a").split()[5]) == pytest.approx(1, abs=0.03)
    assert row(printed, "d y / d a").endswith(" identified")
    assert row(printed, "d y / d still").endswith("not identifiable: still never moved")
    assert row(printed, "d y / d b").endswith("b moves together with tied")
    assert row(printed, "d y / d tied").endswith("tied moves together with b")
    assert row(printed, "d y / d faint").endswith("lost in noise")


def test_a_poor_result_is_called_poor():
    u, noise = signals(2)
    printed, _ = fit(ranges("u"), "s(u)", u=u, y=noise)
    assert "The result is poor for y" in printed
    assert "not identifiable from this log" in printed


def test_a_long_log_gets_progress_bars(monkeypatch):
    monkeypatch.setattr("loftline_cli.terminal.LONG_LOG_BYTES", 0)
    (u,) = signals(1)
    fit(ranges("u"), "s(u)", u=u, y=u)
    bars = CliRunner().invoke(app, ["fit", "spec.toml", "log.csv", "--out", "model.loftline"]).stderr
    assert re.findall(r"([A-Z][a-z ]+?) +100%[^\r]*\n", bars) == ["Reading", "Fitting", "Fitting a line"]


def test_degrees_given_for_radians_are_pointed_out():
    (u,) = signals(1)
    assert "Check its unit" in fit(ranges("u"), "u", u=np.degrees(u), y=u)[0]


def test_a_draft_works_with_its_own_command_whatever_the_headings():
    a, b, c = signals(3)
    write_csv(Path("my log.csv"), timestamp=1e6 * T, **{"lambda": a, "2nd θ'": b, "δ (°)": c, 'C$"x': a * b + c})
    command = next_command(run("inspect 'my log.csv' --out draft.toml"))
    run(command)
    assert loftline.load("draft.loftline").evaluate([0.5, 0.5, 0.25]).value.item() == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("heading", ["T", "T (N)"])
def test_inspect_takes_a_thrust_named_t_for_no_clock_as_fit_does(heading):
    thrust, u = signals(2)
    write_csv(Path("log.csv"), **{heading: 900 + 100 * thrust, "u": u, "y": 100 * thrust + u})
    printed = run("inspect log.csv --out draft.toml")
    assert "No time column" in printed
    run(next_command(printed))
    np.testing.assert_allclose(loftline.load("draft.loftline").evaluate([900, 0]).jacobian, [[1, 1]], rtol=1e-2)


def test_a_model_that_was_reset_is_not_reported_with_the_scores_of_its_fit():
    (u,) = signals(1)
    _, model = fit(ranges("u"), "u", u=u, y=2 * u)
    model.reset()
    model.save("model.loftline")
    run("report model.loftline log.csv")
    text = Page("model.html").text
    assert "held-out RMS" not in text and "The result is poor" in text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit spec.toml absent.csv --out m.loftline", "absent.csv"),
        ("fit spec.toml log.csv --out log.csv", "another name"),
        ("fit spec.toml log.csv --out absent/m.loftline", "cannot write"),
        ("fit spec.toml log.csv --out m.loftline --map v=u", "--map names 'v'"),
        ("fit spec.toml log.csv --out m.loftline --map u", "NAME=VALUE"),
        ("fit spec.toml log.csv --out m.loftline --unit u=deg", "nothing to convert to"),
        ("inspect log.csv --out spec.toml", "never replaces"),
    ],
)
def test_a_refusal_is_one_line_and_changes_no_file(command, message):
    Path("spec.toml").write_text(f'[inputs]\n{ranges("u")}\n[outputs]\ny = "u"\n')
    write_csv(Path("log.csv"), t=T, u=np.sin(T), y=T)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (line,) = run(command, status=1).splitlines()
    assert line.startswith("error: ") and message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_report_stands_alone_keeps_names_as_text_and_calls_only_held_out_scores_held_out():
    name = "<script>$\\nope$"
    Path("spec.toml").write_text(f"[inputs]\n{ranges('u')}\n[outputs]\n'{name}' = 's(u)'\n")
    for path, (u, noise) in (("log.csv", signals(2)), ("other.csv", signals(2, seed=1))):
        write_csv(Path(path), u=u, lift=u**2 + 0.1 * noise)
    run(f"fit spec.toml log.csv --out m.loftline --map '{name}=lift'")
    run("report m.loftline log.csv")
    page = Page("m.html")
    assert name in page.text and "script" not in page.tags and "held-out RMS" in page.text
    assert page.sources and all(source.startswith("data:image/png") for source in page.sources)
    run(f"report m.loftline other.csv --out other.html --map '{name}=lift'")
    assert "held-out RMS" not in Page("other.html").text


def test_a_no_data_value_is_left_out_of_a_filtered_log():
    u = np.sin(3 * T) / 2 + np.sin(7 * T) / 3
    y = 2 * u + 0.02 * signals(1)[0]
    y[1000:1050] = -9999
    said, model = fit(f"{ranges('u')}\n[conditioning]\ncutoff_hz = 5", "u", u=u, y=y)
    assert "wild rows of y, neither fitted nor scored: 50" in said
    assert model.evaluate([0]).jacobian.item() == pytest.approx(2, abs=0.01)
    assert loftline.select(model.spec, u[:, None], y[:, None], T).outputs[0].formula == "u"
