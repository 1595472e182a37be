"""`select` recovers planted structure, and invents none."""

import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import loftline
from benchmarks.log_writers import write_csv
from loftline.selection.evidence import Regression
from loftline.spec.writer import to_toml
from loftline_cli.main import app
from tests.logs.flights import doublets, smooth_noise

ROWS = 3000
T = np.arange(ROWS) / 50


def listing(*names, **keys):
    return {
        "inputs": {name: {"range": [-3, 3]} | keys.get(name, {}) for name in names},
        "outputs": {"y": " + ".join(names)},
    }


def flight(count, seed=0):
    random = np.random.default_rng(seed)
    return 3 * np.tanh(smooth_noise(random, ROWS, 1.0, 0.02, count) / 2), random


def inputs_of(spec):
    return {tuple(spec.input_names[index] for index in term.inputs) for term in spec.terms[0]}


@pytest.mark.parametrize("noise", ["none", "white", "coloured", "bursts"])
def test_a_line_stays_a_line_and_loses_the_input_that_does_nothing(noise):
    x, random = flight(3)
    white = random.normal(size=ROWS)
    errors = {"none": 0, "white": white, "coloured": smooth_noise(random, ROWS, 0.3, 0.02)[:, 0], "bursts": white**3}
    spec = loftline.select(listing("a", "b", "c"), x, 2 * x[:, 0] - x[:, 1] + 0.1 * errors[noise], T)
    assert spec.outputs[0].formula == "a + b"


@pytest.mark.parametrize("scattered", [False, True])
def test_a_kink_gets_a_knot_and_a_varying_effectiveness_a_multiplier(scattered):
    x, random = flight(4)
    x = random.permutation(x) if scattered else x

    def truth(x):
        return 2 * np.maximum(x[:, 0] - 0.83, 0) + x[:, 1] * np.cos(x[:, 2])

    y = truth(x) + 0.05 * random.normal(size=ROWS)
    spec = loftline.select(listing("alpha", "de", "mach", "idle"), x, y, None if scattered else T)
    assert inputs_of(spec) == {("alpha",), ("de", "mach")} and 3 not in spec.slopes[0]
    kink, effect = sorted(spec.terms[0], key=lambda term: term.inputs)
    assert effect.multipliers == (1,)
    assert np.abs(np.array(kink.axes[0].knots) - 0.83).min() < 0.05 and kink.cells <= 3
    model, later = loftline.Model(spec), 0.8 * flight(4, seed=1)[0]
    model.fit(x, y)
    assert np.std(model.evaluate(later).value[:, 0] - truth(later)) < 0.015


def closed_loop(**conditions):
    t, commands, gyros = doublets(3, seconds=90, **conditions)
    inputs = {name: {"range": [-0.2, 0.2], "control": True, "lag": 0.06} for name in ("da", "de")}
    inputs |= {name: {"range": [-1, 1]} for name in "pq"}
    output = {"formula": "da + de + p + q", "differentiate": True}
    spec = {"inputs": inputs, "outputs": {"p_dot": output}, "conditioning": {"cutoff_hz": 10}}
    return loftline.select(spec, np.c_[commands[:, :2], gyros[:, :2]], gyros[:, 0], t)


@pytest.mark.parametrize(("noise", "gust"), [(0.02, 0.0), (0.005, 0.5), (0.03, 1.0)])
def test_a_controller_that_answers_gusts_and_noise_adds_no_term(noise, gust):
    assert closed_loop(noise=noise, gust=gust).terms == ((),)


def test_a_true_curve_is_still_found_in_closed_loop():
    assert inputs_of(closed_loop(noise=0.003, gust=0.1, fade=0.5)) == {("da",)}


def test_instruments_roles_and_inputs_that_never_moved_are_kept():
    x, random = flight(3)
    x[:, 1] = 0
    given = listing("u", "still", "shake", u={"control": True}, shake={"instrument": True})
    given["outputs"] = {"y": {"formula": "u + still", "unit": "N"}}
    x[:, 0] += x[:, 2]
    spec = loftline.select(given, x, x[:, 0] ** 2 + 0.1 * random.normal(size=ROWS), T)
    assert (spec.slopes, spec.instruments, spec.controls, spec.outputs[0].unit) == (((0, 1),), (2,), (0,), "N")


@pytest.mark.parametrize("rows", [20, 100])
@pytest.mark.parametrize("moves", [0, 1])
def test_few_rows_or_a_constant_output_give_a_line(rows, moves):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    assert loftline.select(listing("a", "b"), moves * x, 7 + moves * x[:, 0]).terms == ((),)
    assert loftline.select(listing("a", "b"), x, 7 + moves * x[:, 0]).terms == ((),)


def test_bad_rows_are_refused():
    with pytest.raises(loftline.InputError, match="needs 20 rows"):
        loftline.select(listing("a"), [1, 2], [1, 2])
    with pytest.raises(loftline.InputError, match="y is nan in row 0"):
        loftline.select(listing("a"), T, T * np.nan)


def test_a_gain_is_the_change_in_the_gaussian_marginal_likelihood():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 3, 40))
    y = first[0] + second[1] + 0.3 * random.normal(size=40)
    regression = Regression(y, 40)
    regression.add("first", first, 2.0)
    gain = regression.posterior().gain(second)

    def evidence(variance):
        covariance = np.eye(40) + 2 * first.T @ first + variance * second.T @ second
        return -20 * np.log(y @ np.linalg.solve(covariance, y)) - np.linalg.slogdet(covariance)[1] / 2

    assert gain.nats == pytest.approx(evidence(gain.variance) - evidence(0), rel=1e-3)
    assert gain.nats > max(evidence(gain.variance * ratio) for ratio in (0.2, 5)) - evidence(0)


def test_the_command_explains_itself_and_writes_a_spec_that_fits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, random = flight(2)
    write_csv(tmp_path / "log.csv", t=T, a=x[:, 0], raw=x[:, 1] / 2, y=x.prod(axis=1) + 0.05 * random.normal(size=ROWS))
    given = listing("a", "b") | {"channels": {"b": "2 * raw"}, "conditioning": {"cutoff_hz": 10, "highpass_hz": 0.2}}
    (tmp_path / "list.toml").write_text(to_toml(loftline.read_spec(given)))
    result = CliRunner().invoke(app, ["select", "list.toml", "log.csv", "--out", "chosen.toml"], catch_exceptions=False)
    assert "y: the effect of b is in proportion to a" in result.stdout and "Choosing y" in result.stderr
    assert CliRunner().invoke(app, shlex.split(result.stdout.splitlines()[-1])[2:]).exit_code == 0
    np.testing.assert_allclose(loftline.load("chosen.loftline").evaluate([1, 2]).jacobian, [[2, 1]], rtol=0.02)
