"""Derived channels: their arithmetic, their units, and what is refused."""

import json

import numpy as np
import pytest

from benchmarks.log_writers import write_csv, write_ulog
from loftline import InputError, SpecError, read_spec
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples

T = np.arange(1, 101) / 100


def spec_with(channels, **keys):
    return read_spec({"channels": channels, "inputs": {"x": {"range": [0, 9], **keys}}, "outputs": {"y": "x"}})


@pytest.fixture
def log(tmp_path):
    columns = {"t": T, "y": T, "u": 20 + T, "w": T, "q (deg/s)": 9 * T, "rpm[0]": 3 * T, "air speed (kts)": 50 * T}
    return write_csv(tmp_path / "log.csv", **columns, x=-T)


@pytest.mark.parametrize(
    ("channels", "keys", "expected"),
    [
        ({"x": "u - 2*w + -y"}, {}, 20 - 2 * T),
        ({"x": "1 + rpm[0]^2 / 2"}, {}, 1 + 4.5 * T**2),
        ({"x": "x * 2"}, {}, -2 * T),
        ({"x": "'air speed'"}, {"unit": "m/s"}, 50 * T * 1852 / 3600),
        ({"x": {"formula": "atan2(w, u)", "unit": "rad"}}, {"unit": "deg"}, np.degrees(np.arctan(T / (20 + T)))),
        (
            {"x": "radians(q) * c / (2 * V)", "c": 3.45, "V": {"formula": "air_speed", "unit": "m/s"}},
            {},
            np.radians(9) * 3.45 / (100 * 1852 / 3600) + 0 * T,
        ),
    ],
)
def test_arithmetic_and_units(log, channels, keys, expected):
    spec = spec_with(channels, **keys)
    assert read_spec(json.loads(json.dumps(spec.to_mapping(), sort_keys=True))) == spec
    np.testing.assert_allclose(read_samples(spec, [log]).x[:, 0], expected)


def test_a_map_replaces_a_formula_or_one_of_its_channels(log):
    spec = spec_with({"x": "2 * absent"})
    np.testing.assert_allclose(read_samples(spec, [log], LogOptions({"x": "w"})).x[:, 0], T)
    np.testing.assert_allclose(read_samples(spec, [log], LogOptions({"absent": "w"})).x[:, 0], 2 * T)
    with pytest.raises(InputError, match="no channel 'absent'"):
        read_samples(spec, [log])


def test_rows_where_it_is_undefined_are_counted(log):
    samples = read_samples(spec_with({"x": "1 / sqrt(w - 0.25)"}), [log])
    assert +samples.readings[0].left_out == {"no value of x": 25}


def test_channels_of_two_rates_are_aligned_first(tmp_path):
    path = write_ulog(tmp_path / "log.ulg", {("a", 0): (T[::3], T[::3, None]), ("b", 0): (T, T[:, None])})
    samples = read_samples(spec_with({"x": "a.v[0] * b.v[0]", "y": "b.v[0]"}), [path])
    np.testing.assert_allclose(samples.x[:, 0], T**2, rtol=1e-6)


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ({"x": "open('made', 'w')"}, "cannot use open"),
        ({"x": "u.sum()"}, "cannot use"),
        ({"x": "[u for u in w]"}, "cannot use"),
        ({"x": "u > 1"}, "cannot use"),
        ({"x": "atan2(u)"}, "takes 2 values"),
        ({"x": "u +"}, "cannot read"),
        ({"x": "1e999"}, "within"),
        ({"x": "-" * 2000 + "u"}, "nested too deeply"),
        ({"x": "u + " * 1000 + "u"}, "the limit is 2,048"),
        ({"x": "a", "a": "b + 1", "b": "a"}, "circle"),
        ({"x": True}, "Expected `str`"),
    ],
)
def test_anything_but_arithmetic_is_refused(channels, message):
    with pytest.raises(SpecError, match=message):
        spec_with(channels)
