import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loftline import SpecError, read_spec

TOML = """
[inputs]
alpha = { range = [-0.175, 0.611], cells = 4, unit = "rad" }
mach  = { knots = [0.1, 0.4, 0.6, 0.7, 0.8] }
qhat  = { range = [-0.02, 0.02] }
de    = { range = [0.1, 0.436], degree = 5, continuity = 2, control = true }

[outputs]
Cm = '''s(alpha, de) + s(alpha, mach, cells=(1, 7))
        + qhat*s(alpha, degree=2) + mach*de + qhat'''
"""


def spec_with(formula="s(a) + b", **entry):
    return {"inputs": {"a": {"range": [0, 1]} | entry, "b": {"range": [-1, 1]}}, "outputs": {"y": formula}}


def test_a_file_gives_the_terms_that_it_describes(tmp_path):
    (tmp_path / "spec.toml").write_text(TOML, encoding="utf-8-sig", newline="\r\n")
    spec = read_spec(tmp_path / "spec.toml")
    assert spec.input_names == ("alpha", "mach", "qhat", "de")
    assert [term.shape for term in spec.terms[0]] == [(10, 15), (4, 16), (9,), ()]
    assert [term.multipliers for term in spec.terms[0]] == [(), (), (2,), (1, 3)]
    assert spec.terms[0][1].axes[1].knots == pytest.approx(np.linspace(0.1, 0.8, 8))
    assert spec.slopes == ((0, 1, 2, 3),)
    assert spec.inputs[3].neutral == 0.1


def test_column_order_survives_an_encoder_that_sorts_keys(tmp_path):
    (tmp_path / "spec.toml").write_text(TOML)
    spec = read_spec(tmp_path / "spec.toml")
    (tmp_path / "spec.JSON").write_text(json.dumps(spec.to_mapping(), sort_keys=True))
    assert read_spec(tmp_path / "spec.JSON") == spec


def test_spacing_and_numpy_values_do_not_make_another_spec():
    assert read_spec(spec_with("s( a )\n+b", range=np.array([0, 1]), cells=np.int64(4))) == read_spec(spec_with())


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_with(cels=3), "input 'a': unknown key 'cels'"),
        (spec_with() | {"ouputs": {}}, "unknown key 'ouputs'"),
        (spec_with() | {"conditioning": {"cutoff": 5}}, "conditioning: unknown key 'cutoff'"),
        (spec_with(range=[1, 0]), "range must increase"),
        (spec_with(range=[0, float("nan")]), "range must be finite"),
        (spec_with(knots=[0, 0.5, 0.5, 1]), "0.5 is followed by 0.5"),
        (spec_with(knots=[0, 2]), "knots disagrees with range"),
        (spec_with(cells=0), "cells is 0"),
        (spec_with(cells=2.5), "`cells`"),
        (spec_with(degree=8), "degree is 8"),
        (spec_with(continuity=2), "degree 3 allows from 0 to 1"),
        (spec_with(neutral=3), "neutral is 3"),
        (spec_with("s(aa)"), "'aa' is not an input; did you mean 'a'"),
        (spec_with("s(a, a)"), "different inputs"),
        (spec_with("s(a)*s(b)"), "at most one s"),
        (spec_with("a - b"), "cannot use a - b"),
        (spec_with("2*a"), "cannot use 2"),
        (spec_with("a # a note\n + b"), "comment"),
        (spec_with("s(a) + s(a)"), "appears twice"),
        (spec_with("s(a, cell=2)"), "cannot use cell=2"),
        (spec_with("s(a, b, cells=(1, 2, 3))"), "one for each of the 2 inputs"),
        (spec_with("__import__('os').getcwd()"), "cannot use __import__"),
        (spec_with("s(a, b, cells=16000)"), "local coefficients; the limit is"),
        (spec_with("(" * 4000 + "a" + ")" * 4000), "nested"),
        (spec_with({"formula": "a", "nominal": {"b": 1.0}}), "which the formula does not name"),
    ],
)
def test_a_mistake_is_named(spec, message):
    with pytest.raises(SpecError, match=message):
        read_spec(spec)


@pytest.mark.parametrize("options", ["knots=[4]", "knots=[1, 0]", "knots=([1], [2])", "knots=a", "knots=[1], cells=2"])
def test_bad_knots_in_a_formula_are_refused(options):
    with pytest.raises(SpecError, match="knots"):
        read_spec(spec_with(f"s(a, {options})", range=[-3, 3]))


def test_a_repeated_json_key_is_not_silently_dropped(tmp_path):
    (tmp_path / "spec.json").write_text('{"inputs": {"a": {"range": [0, 1]}, "a": {"range": [0, 2]}}}')
    with pytest.raises(SpecError, match="'a' appears twice"):
        read_spec(tmp_path / "spec.json")


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"ab+*(),=2-.\n\0'\\", "s(", "cells=", "degree="]), max_size=12).map("".join))
def test_any_formula_is_refused_or_round_trips(formula):
    try:
        spec = read_spec(spec_with(formula))
    except SpecError:
        return
    assert read_spec(spec.to_mapping()) == spec
