import re

import pytest
from typer.testing import CliRunner

from loftline_cli.main import app
from loftline_client.controllers import Indi
from loftline_client.demo.baselines import TunnelModel
from loftline_client.demo.comparison import Entry, table
from loftline_client.demo.flight import Fault, fly
from loftline_client.simulator import F16, Aircraft, sweep_plan


def test_the_demo_follows_a_reversal_through_a_real_service(service, client, tmp_path):
    plot = tmp_path / "flight.png"
    result = CliRunner().invoke(app, ["demo", "--headless", "--url", service, "--seconds", "30", "--plot", str(plot)])
    assert result.exit_code == 0, result.output
    client.delete(re.search(r"f16-demo-\w+", result.output)[0])

    def figures(model):
        line = re.search(f"^{model} .*", result.output, re.MULTILINE)[0]
        return [float(figure) for figure in re.findall(r"\d+\.\d+", line)]

    _, tracking, *_, aileron_error, _, _ = figures("Loftline")
    assert tracking < 5 < 20 < figures("Fixed model")[1]
    assert aileron_error < 30  # per cent, from a model 15 s old in gusts
    assert 15 <= float(re.search(r"Event at (\S+) s: .* Cl", result.output)[1]) < 15.5
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_table_says_when_the_learner_fell_behind():
    aircraft, fault = Aircraft(F16), Fault(10.2, (1, 1, 1))
    flight = fly(aircraft, sweep_plan(F16, 0, 11.5), TunnelModel(aircraft, 0), Indi(F16.spec))
    entries = {"Loftline": Entry(flight, flight.effectiveness)}
    assert "behind" not in table(entries, fault)
    flight.behind[:115] = 5
    assert "by up to 5.00 s and for 10.0%" in table(entries, fault)


@pytest.mark.parametrize("plot", ["absent/flight.png", "flight.txt"])
def test_a_plot_that_cannot_be_saved_is_refused_before_the_flight(plot, tmp_path):
    result = CliRunner().invoke(app, ["demo", "--headless", "--plot", str(tmp_path / plot)])
    assert result.exit_code == 1
    assert "cannot save the plot" in result.output
