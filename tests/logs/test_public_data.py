"""Real flights, when the public logs are at hand."""

from benchmarks.logs import ARDUPILOT, fit, quadrotor
from loftline.logs.options import LogOptions
from tests.logs.commands import run
from tests.paths import DATA, needs_public_data

pytestmark = needs_public_data


def signs(fitted):
    """Of every derivative, identified or not."""
    return "".join("+-"[one.value < 0] for one in fitted.derivatives)


def test_an_ardupilot_flight_shows_an_x_frame_and_its_tumble_is_called_poor():
    spec = quadrotor(1000, 2000, cutoff_hz=5, highpass_hz=0.5)
    fitted = fit(spec, DATA / "log171.bin", LogOptions(ARDUPILOT, start=85, end=235))
    # It was flown with no excitation of its own, so feedback may bias the sizes.
    assert signs(fitted) == "-++-+-+-"
    assert min(score.r2 for score in fitted.scores) >= 0.25
    tumbled = fit(spec, DATA / "log171.bin", LogOptions(ARDUPILOT))
    assert signs(tumbled) == signs(fitted) or any("poor" in warning for warning in tumbled.warnings)


def test_a_crazyflie_flight_shows_its_motors_lag():
    fitted = fit(quadrotor(0, 65535, cutoff_hz=15), DATA / "crazyflie_roll_pitch.csv")
    assert all(0.05 <= lag.seconds <= 0.1 for lag in fitted.lags)
    assert min(score.r2 for score in fitted.scores) >= 0.82


def test_a_telemetry_log_is_drafted_and_fitted_with_no_option(folder):
    run(f"inspect {DATA / 'vtol.tlog'} --out draft.toml")
    assert "d p_dot / d p " in run(f"fit draft.toml {DATA / 'vtol.tlog'} --out model.loftline")
