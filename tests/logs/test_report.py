"""The report's verdicts, responses and simulation, against planted dynamics."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import loftline
from benchmarks.log_writers import write_csv
from loftline.logs.collinearity import estimate_correlations
from loftline.logs.options import LogOptions
from loftline.logs.record import recall
from loftline.logs.review import review
from loftline.logs.samples import read_samples
from loftline.report import canvas
from loftline.report.response import find_responses
from loftline.report.runs import find_runs
from loftline.report.simulation import simulate
from tests.logs.commands import Page, run
from tests.logs.flights import lagged, smooth_noise

pytestmark = pytest.mark.usefixtures("folder")

SPEC = """
[channels]
da = "(left - right) / 2"
p = "gyro"
[inputs]
da = { range = [-1, 1], control = true, lag = 0.05 }
p = { range = [-9, 9] }
[outputs]
gyro = { formula = "da + p", differentiate = true }
[conditioning]
cutoff_hz = 10
"""


def fly(name, gain=40, seed=0, gust=0.0, heading="gyro (rad/s)", scale=1):
    """p' = -4 p + gain * da, behind a lag of 50 ms."""
    random, t = np.random.default_rng(seed), np.arange(6000) / 100
    da = 0.1 * smooth_noise(random, 6000, 4, 0.01)[:, 0]
    push = gain * lagged(da.repeat(10), 0.05, 1e-3) + gust * smooth_noise(random, 60_000, 3, 1e-3)[:, 0]
    p = lagged(push / 4, 0.25, 1e-3)[9::10] + 0.001 * random.normal(size=6000)
    return write_csv(Path(name), t=t, left=da, right=-da, **{heading: scale * p})


def fitted(**conditions):
    Path("spec.toml").write_text(SPEC)
    run(f"fit spec.toml {fly('first.csv', **conditions)} --out model.loftline")
    return loftline.load("model.loftline")


def reviewed(model, path):
    options, record = recall(model, [path], LogOptions())
    return review(model, read_samples(model.spec, [path], options, units=record.units), record)


@pytest.mark.parametrize("gain", [80, -40, 41])
def test_a_second_flight_gives_its_own_value_and_may_contradict_the_model(gain):
    found = reviewed(fitted(), fly("second.csv", gain, seed=1, heading="gyro (deg/s)", scale=180 / np.pi))
    assert found.own[0].value == pytest.approx(gain, rel=0.03) and not found.own[0].reason
    assert found.derivatives[0].status == ("identified" if gain == 41 else "contradicted by this flight")
    assert "contradicted" not in found.derivatives[1].status
    assert any("contradicts" in warning for warning in found.warnings) == (gain != 41)


def test_the_page_labels_rates_states_filters_and_can_be_read_on_a_phone():
    fitted()
    assert "contradicts" in run(f"report model.loftline {fly('second.csv', -40, seed=1)}")
    page = Page("model.html")
    parts = [
        "rate of gyro",
        "low-pass at 10 Hz",
        "this flight",
        "Frequency response",
        "Free simulation",
        "Correlations",
    ]
    assert [part for part in parts if part not in page.text] == []
    widest = max(Image.open(io.BytesIO(base64.b64decode(source.split(",")[1]))).width for source in page.sources)
    assert canvas.TEXT_POINTS / 72 * canvas.DOTS_AN_INCH * 320 / widest > 11  # pixels high, on a narrow phone


def test_a_rough_outputs_rows_agree_with_its_warning():
    found = reviewed(fitted(gust=4.5), Path("first.csv"))
    assert any("rough" in warning for warning in found.warnings)
    assert found.derivatives[0].caveat.startswith("rough")
    assert "identified" not in {one.status for one in found.derivatives}


def test_responses_are_the_transfer_function_and_the_simulation_follows_only_a_right_model():
    model = fitted()
    for gain in (40, 80):
        runs = find_runs(model, read_samples(model.spec, [fly("second.csv", gain, seed=1)]))
        ((name, hz, measured, modelled, coherence),) = find_responses(model.spec, runs, 0)
        s, band = 2j * np.pi * hz, (hz > 0.5) & (hz < 4)
        plant = s / (s + 4) / (0.05 * s + 1) * np.exp(0.005 * s)  # a command acts over the step before its row
        assert name == "da" and coherence[band].min() > 0.95
        np.testing.assert_allclose(measured[band], gain * plant[band], rtol=0.06)
        assert np.allclose(modelled[band], measured[band], rtol=0.06) == (gain == 40)
        (simulation,) = simulate(model, runs)
        assert simulation.state == "p"
        assert simulation.theil == pytest.approx(0 if gain == 40 else 1 / 3, abs=0.05)


def test_correlations_are_those_of_repeated_fits():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3)) @ [[1, 0.9, 0], [0, 0.4, 5], [0, 0, 3]]
    slopes = np.linalg.lstsq(np.c_[x, np.ones(200)], random.normal(size=(200, 4000)))[0][:3]
    np.testing.assert_allclose(estimate_correlations(x), np.corrcoef(slopes), atol=0.03)


def test_replay_derives_channels_from_the_spec_that_the_service_holds(service, client, name):
    fitted()
    run(f"upload {name} model.loftline --url {service}")
    assert "Sent 501 rows" in run(f"replay {name} first.csv --fast --end 5 --url {service}")
    assert client.status(name).samples == 6501
