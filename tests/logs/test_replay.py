"""A fitted model and its log go to the service, and the model comes back."""

from pathlib import Path

import numpy as np
import pytest

import loftline
from benchmarks.log_writers import write_csv
from loftline_client.playback import schedule
from tests.logs.commands import run

ROWS = 3000

pytestmark = pytest.mark.usefixtures("folder")


def test_a_fitted_model_goes_on_learning_in_the_service_and_comes_back(service, client, name):
    u, noise = np.random.default_rng(0).uniform(-1, 1, (2, ROWS))
    Path("spec.toml").write_text('[inputs]\nu = { range = [-1, 1] }\n[outputs]\ny = "u"\n')
    write_csv(Path("log.csv"), t=np.arange(ROWS) / 100, u=u, y=2 * u + 0.01 * noise)
    run("fit spec.toml log.csv --out model.loftline")

    run(f"upload {name} model.loftline --url {service}")
    run(f"replay {name} log.csv --fast --url {service}")
    run(f"download {name} back.loftline --url {service}")
    back = loftline.load("back.loftline")
    assert back.samples == 2 * ROWS
    assert back.evaluate([0.3]).jacobian.item() == pytest.approx(2, rel=0.01)

    client.delete(name)
    assert name in run(f"replay {name} log.csv --url {service}", status=1)
    assert "201 samples" in run(f"replay {name} log.csv --spec spec.toml --end 2 --speed 10 --url {service}")


def test_an_upload_to_a_taken_name_names_the_option_that_replaces_it(service, client, name):
    loftline.Model({"inputs": {"u": {"range": [-1, 1]}}, "outputs": {"y": "u"}}).save("model.loftline")
    upload = f"upload {name} model.loftline --url {service}"
    run(upload)
    assert "add --replace" in run(upload, status=1)
    with pytest.raises(ValueError, match="replace=True"):
        client.upload(name, "model.loftline")
    run(f"{upload} --replace")


def test_a_name_with_another_spec_names_the_command_that_frees_it(service, client, name):
    client.create(name, {"inputs": {"u": {"range": [-2, 2]}}, "outputs": {"y": "u"}})
    Path("spec.toml").write_text('[inputs]\nu = { range = [-1, 1] }\n[outputs]\ny = "u"\n')
    write_csv(Path("log.csv"), t=np.arange(200) / 100, u=np.sin(np.arange(200)), y=np.sin(np.arange(200)))
    replay = f"replay {name} log.csv --spec spec.toml --fast --url {service}"
    assert f"loftline delete {name}" in run(replay, status=1)
    run(f"delete {name} --url {service}")
    run(replay)


def test_replay_keeps_the_logs_pace_but_not_its_gaps():
    np.testing.assert_allclose(schedule(np.array([5, 5.2, 5.4, 900, 0, 0.2]), 2), [0, 0.1, 0.2, 0.7, 0.7, 0.8])
