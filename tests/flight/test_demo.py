import re

import pytest
from typer.testing import CliRunner

from loftline_cli.main import app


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
    assert aileron_error < 20  # per cent
    assert 15 <= float(re.search(r"Event at (\S+) s: .* Cl", result.output)[1]) < 15.5
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("plot", ["absent/flight.png", "flight.txt"])
def test_a_plot_that_cannot_be_saved_is_refused_before_the_flight(plot, tmp_path):
    result = CliRunner().invoke(app, ["demo", "--headless", "--plot", str(tmp_path / plot)])
    assert result.exit_code == 1
    assert "cannot save the plot" in result.output
