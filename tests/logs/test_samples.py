"""Times, rates, units and windows."""

import numpy as np
import pytest

from benchmarks.log_writers import write_csv, write_ulog
from loftline import InputError, read_spec
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples
from loftline.logs.units import conversion

STATIC = read_spec({"inputs": {"u": {"range": [0, 9]}}, "outputs": {"y": "u"}})
RATE = read_spec(
    {
        "inputs": {"u": {"range": [0, 9], "unit": "rad"}},
        "outputs": {"y": {"formula": "u", "unit": "rad/s^2", "differentiate": True}},
    }
)
T = np.arange(200) / 100


def read(tmp_path, columns, spec=STATIC, **options):
    return read_samples(spec, [write_csv(tmp_path / "log.csv", **columns)], LogOptions(**options))


def test_bad_times_are_counted_and_nothing_is_made_up_across_the_jump(tmp_path):
    t = np.array([0, 0.01, 0.03, 0.02, 0.02, 4.2e12, 0.04])
    samples = read(tmp_path, {"t": t, "u": np.arange(7), "y": np.arange(7)}, RATE)
    assert samples.t.tolist() == [0, 0.01, 0.02, 0.03, 0.04]
    assert samples.x[:, 0].tolist() == [0, 1, 3, 2, 6]
    assert samples.readings[0].lines()[1:] == [
        "  1 left out for a time far from its neighbours'",
        "  1 left out for a repeated time",
        "  rows out of order in 't', and sorted: 1",
    ]


@pytest.mark.parametrize("rows", [[0], [199], [50, 51, 52]])
@pytest.mark.parametrize("wild", [-1e9, 4.2e12])
def test_a_wild_time_anywhere_costs_only_its_row(tmp_path, rows, wild):
    t = T.copy()
    t[rows] = wild
    np.testing.assert_allclose(read(tmp_path, {"t": t, "u": T, "y": T}).t, np.delete(T, rows))


@pytest.mark.parametrize("order", [np.arange(200)[::-1], np.random.default_rng(0).permutation(200)])
def test_rows_in_any_order_are_sorted(tmp_path, order):
    np.testing.assert_allclose(read(tmp_path, {"t": T[order], "u": T[order], "y": T[order]}).x[:, 0], T)


def test_flights_in_one_file_are_not_interleaved(tmp_path):
    samples = read(tmp_path, {"t": np.tile(T, 2), "u": np.arange(400), "y": np.arange(400)}, RATE)
    assert samples.x[:, 0].tolist() == list(range(400))


def test_a_slow_channel_is_interpolated_but_not_across_its_gap(tmp_path):
    slow = np.delete(T[::4], range(10, 30))
    path = write_ulog(tmp_path / "log.ulg", {("a", 0): (slow, 2 * slow[:, None]), ("b", 0): (T, T[:, None])})
    samples = read_samples(STATIC, [path], LogOptions({"u": "a.v[0]", "y": "b.v[0]"}))
    np.testing.assert_allclose(samples.t, np.r_[T[:37], T[120:197]])
    np.testing.assert_allclose(samples.x[:, 0], 2 * samples.t, rtol=1e-6)
    assert +samples.readings[0].left_out == {"no value of u": 86}


@pytest.mark.parametrize("shift", [0, 0.005])
def test_channels_on_separate_rows_of_one_table_are_aligned(tmp_path, shift):
    t, own = np.column_stack([T, T + shift]).ravel(), np.arange(400) % 2 == 0
    samples = read(tmp_path, {"t": t, "u": np.where(own, 2 * t, np.nan), "y": np.where(own, np.nan, t)})
    assert len(samples.x) >= 199
    np.testing.assert_allclose(samples.x, 2 * samples.y)


def test_a_window_and_a_time_unit(tmp_path):
    columns = {"clock": T * 1e6, "u": T, "y": T}
    samples = read(tmp_path, columns, RATE, time="clock", time_unit="us", start=0.5, end=1)
    np.testing.assert_allclose(samples.t, T[50:101])
    with pytest.raises(InputError, match=r"times run from 0 to 1\.99 s"):
        read(tmp_path, columns, RATE, time="clock", time_unit="us", start=85)
    with pytest.raises(InputError, match=r"no time column.*--time"):
        read(tmp_path, columns, RATE)


def test_a_clock_that_cannot_be_seconds_is_not_differentiated_as_such(tmp_path):
    with pytest.raises(InputError, match="steps by 10 and has no unit; give one, such as --time-unit ms"):
        read(tmp_path, {"t": T * 1e3, "u": T, "y": T}, RATE)
    np.testing.assert_allclose(read(tmp_path, {"time_ms": T * 1e3, "u": T, "y": T}, RATE).t, T)


@pytest.mark.parametrize("other", [{"T": 288 + np.sin(99 * T)}, {"T (K)": 288 + T}, {"t": 0 * T}])
def test_a_column_that_is_no_clock_neither_reorders_nor_drops_rows(tmp_path, other):
    samples = read(tmp_path, {**other, "u": T, "y": T})
    assert samples.t is None
    np.testing.assert_allclose(samples.x[:, 0], T)
    with pytest.raises(InputError, match="--time CHANNEL"):
        read(tmp_path, {**other, "u": T, "y": T}, RATE)


def test_units_come_from_headings_and_options(tmp_path):
    samples = read(tmp_path, {"t": T, "u": T, "y (deg/s)": T}, RATE, units={"u": "deg"})
    np.testing.assert_allclose(np.hstack([samples.x, samples.y]), np.radians([T, T]).T)


def test_a_unit_at_the_end_of_a_name_is_used_only_if_it_fits(tmp_path):
    samples = read(tmp_path, {"t": T, "de_deg": T, "gyro_deg": T}, RATE, channels={"u": "de_deg", "y": "gyro_deg"})
    np.testing.assert_allclose(np.hstack([samples.x, samples.y]).T, [np.radians(T), T])


@pytest.mark.parametrize(
    ("name", "start", "count"), [("timestamp", 13.5, 1e6), ("t", 1.7e9, 1e3), ("time", 1.7e9, 1e9)]
)
def test_px4s_timestamps_and_unix_times_need_no_unit(tmp_path, name, start, count):
    (path := tmp_path / "log.csv").write_text(f"{name},u,y\n" + "".join(f"{(start + t) * count:.0f},1,2\n" for t in T))
    np.testing.assert_allclose(read_samples(RATE, [path]).t - start, T, atol=1e-6)


def test_a_rigid_bodys_gyros_are_brought_to_radians(tmp_path):
    body = {"inertia": np.eye(3), "area": 1, "span": 1, "chord": 1, "dynamic_pressure": "qbar"}
    outputs = dict.fromkeys(("Cl", "Cm", "Cn"), "u")
    inputs = {name: {"range": [0, 9]} for name in ("u", "qbar")}
    spec = read_spec({"inputs": inputs, "outputs": outputs, "rigid_body": {**body, "outputs": list(outputs)}})
    columns = {"t": T, "u": T, "qbar": T, "p (deg/s)": T, "q": T, "r": np.radians(T)}
    samples = read(tmp_path, columns, spec, channels={"Cl": "p", "Cm": "q", "Cn": "r"}, units={"Cm": "deg/s"})
    np.testing.assert_allclose(samples.y, np.radians([T, T, T]).T)


def test_logs_in_different_units_are_brought_to_the_first(tmp_path):
    first = write_csv(tmp_path / "a.csv", **{"t": T, "u [m]": T, "y": T})
    second = write_csv(tmp_path / "b.csv", **{"y": T, "u [ft]": T, "t": T})
    np.testing.assert_allclose(read_samples(STATIC, [first, second]).x[:, 0], np.r_[T, 0.3048 * T])
    with pytest.raises(InputError, match="given twice"):
        read_samples(STATIC, [first, first])


@pytest.mark.parametrize(
    ("source", "target", "factor", "offset"),
    [
        ("g", "m/s2", 9.80665, 0),
        ("g", "kg", 1e-3, 0),
        ("°/s", "rad/s", np.pi / 180, 0),
        ("DEG", "rad", np.pi / 180, 0),
        ("kts", "m/s", 1852 / 3600, 0),
        ("m/s/s", "ft/s^2", 1 / 0.3048, 0),
        ("rpm", "rad/s", np.pi / 30, 0),
        ("°C", "K", 1, 273.15),
        ("µs", "s", 1e-6, 0),
        ("%", "1", 0.01, 0),
        ("c%", "%", 0.01, 0),
        ("cdegheading", "deg", 0.01, 0),
        ("cdegC", "K", 0.01, 273.15),
        ("0.0001 s", "ms", 0.1, 0),
        ("degE7", "deg", 1e-7, 0),
        ("mG", "m/s^2", 9.80665e-3, 0),
        ("psf", "Pa", 47.880259, 0),
    ],
)
def test_units_convert(source, target, factor, offset):
    assert conversion(source, target) == pytest.approx((factor, offset))


@pytest.mark.parametrize(("source", "target"), [("Hz", "rad/s"), ("%", "rad"), ("pwm", "N"), ("9**9**9", "m")])
def test_units_that_would_convert_wrongly_are_refused(source, target):
    with pytest.raises(InputError, match="cannot convert"):
        conversion(source, target)
