"""A spec that is written as TOML reads back the same."""

import tomllib

from loftline import read_spec
from loftline.spec.writer import to_toml


def test_a_written_spec_reads_back_the_same():
    formula = "s(a, b, knots=([-1, 0.5], []), degree=(1, 3)) + b*s(a, knots=[2]) + s(a, cells=3) + s(b, degree=5) + a*b"
    spec = read_spec(
        {
            "inputs": {
                "a": {"range": [-3, 3], "knots": [-3, 0.1, 3], "unit": '°"'},
                "b": {"range": [-3, 3], "control": True, "lag": "auto", "neutral": 1},
            },
            "outputs": {"C\\m '": {"formula": formula, "nominal": {"b": 2}}},
            "learning": {"polish": False},
            "channels": {"a": " + ".join(["'x y'"] * 30)},
        }
    )
    assert [axis.knots for axis in spec.terms[0][0].axes] == [(-3, -1, 0.5, 3), (-3, 3)]
    assert read_spec(tomllib.loads(to_toml(spec))) == spec
