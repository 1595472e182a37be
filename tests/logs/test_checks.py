"""Slow, held and clipped channels, motors that move together, and the stretches worth fitting."""

import re
from pathlib import Path

import numpy as np
import pytest

import loftline
from benchmarks.log_writers import write_csv, write_ulog
from loftline.logs.checks import find_rails, hold_time
from tests.logs.commands import next_command, row, run
from tests.logs.flights import hover, lagged, roll

pytestmark = pytest.mark.usefixtures("folder")

SPEC = """
[inputs]
u = { range = [-1, 1], control = true, lag = "auto" }
[outputs]
gyro_x = { formula = "u", differentiate = true }
[conditioning]
cutoff_hz = 15
"""


def fit(t, u, gyro):
    Path("spec.toml").write_text(SPEC)
    write_csv(Path("log.csv"), t=t, u=u, gyro_x=gyro)
    return run("fit spec.toml log.csv --out model.loftline")


def assert_right(printed, within=0.02):
    *_, value, _, status = row(printed, "d gyro_x / d u").split(maxsplit=7)
    assert (float(value), status) == (pytest.approx(40, rel=within), "identified")
    (entry,) = loftline.load("model.loftline").spec.inputs
    assert entry.lag + entry.delay == pytest.approx(0.05, abs=0.012)


def test_a_command_that_is_logged_slowly_and_held_is_named_and_rebuilt():
    t, u, gyro = roll(1, seconds=30)
    printed = fit(t, u[::20].repeat(20), gyro)
    assert "u: slow, updated at 10 Hz and held in between" in printed
    assert_right(printed)
    assert row(run("inspect log.csv"), "u ").endswith("held, and updated at 10 Hz")


def test_one_that_moves_too_fast_for_its_rate_identifies_nothing():
    t, u, gyro = roll(1, hz=8, seconds=30)
    assert "not identifiable: u is logged at 10 Hz" in fit(t, u[::20].repeat(20), gyro)


def test_a_command_that_truly_stands_still_between_updates_is_left_so_even_on_its_own_topic():
    t, u = np.arange(6000) / 200, np.random.default_rng(0).uniform(-0.2, 0.2, 300)
    gyro = np.cumsum(40 * lagged(u.repeat(100), 0.05, 1e-3))[4::5] / 1000
    write_ulog(Path("log.ulg"), {("u", 0): (t[::20], u[:, None]), ("gyro", 0): (t, gyro[:, None])})
    Path("spec.toml").write_text(f'{SPEC}[channels]\nu = "u.v[0]"\ngyro_x = "gyro.v[0]"')
    printed = run("fit spec.toml log.ulg --out model.loftline")
    assert "taken as steps" in printed
    assert_right(printed)


def test_a_held_gyro_is_differentiated_between_its_updates():
    t, u, gyro = roll(1, seconds=30)
    printed = fit(t, u, gyro[::3].repeat(3))
    assert "2,000 rows" in printed
    assert_right(printed, within=0.03)


def test_clipped_rows_are_left_out_and_counted():
    t, u, gyro = roll(1, seconds=30)
    rail = np.quantile(np.abs(gyro), 0.96)
    printed = fit(t, u, gyro.clip(-rail, rail))
    assert "240 left out for a clipped gyro_x" in printed and "gaps" not in printed
    assert_right(printed)
    assert row(run("inspect log.csv --plot log.png"), "gyro_x ").endswith("clipped in 4.0%")
    assert Path("log.png").read_bytes().startswith(b"\x89PNG")


def test_coarse_rounding_and_doublets_are_neither_clipped_nor_held():
    t = np.arange(20_000) / 200
    for values in (
        np.round(20 * np.sin(t)),
        np.round(200 * np.sin(t) * np.sin(0.3 * t)),
        np.sign(np.sin(3 * t).round()),
    ):
        assert not find_rails(values) and not hold_time(t, values)


def test_like_motors_share_one_lag_and_their_common_effect_is_given():
    t, commands, force = hover(3, seconds=40)
    write_csv(Path("log.csv"), t=t, acc_z=force, **{f"m{k + 1}": commands[:, k] for k in range(4)})
    printed = run(next_command(run("inspect log.csv --output acc_z --out spec.toml")))
    (lag,) = {entry.lag for entry in loftline.load("spec.loftline").spec.inputs}
    assert lag == pytest.approx(0.07, abs=0.02)
    common = row(printed, "d acc_z / d (m1, m2, m3, m4) together").split()
    assert float(common[9]) == pytest.approx(20, rel=0.12)


def test_inspect_suggests_a_window_without_the_idle_start_and_the_crash():
    t, u, gyro = roll(2, seconds=80)
    u[t < 20], gyro[t < 20] = 0, gyro[t >= 20][0]
    gyro[t > 75] += 30 * np.sin(25 * (t[t > 75] - 75))
    write_csv(Path("log.csv"), t=t, u=u, gyro_x=gyro)
    command = next_command(run("inspect log.csv --out spec.toml"))
    start, end = map(float, re.search(r"--start (\S+) --end (\S+)", command).groups())
    assert 17 < start <= 20 and 70 < end <= 75
    assert_right(run(command.replace("spec.loftline", "model.loftline")))
