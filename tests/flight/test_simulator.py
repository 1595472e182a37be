import numpy as np
import pytest

from benchmarks import sorties
from loftline.conditioning import Conditioner
from loftline.errors import InputError
from loftline_client.controllers import Indi
from loftline_client.demo.baselines import TunnelModel
from loftline_client.demo.flight import Fault, fly
from loftline_client.simulator import AIRFRAMES, F16, Aircraft, Sensor, Sensors, WindTunnel, sweep_plan


@pytest.mark.parametrize("airframe", AIRFRAMES.values(), ids=AIRFRAMES)
def test_conditioned_gyros_agree_with_the_wind_tunnel(airframe):
    """This ties together the shipped spec's inertia and lengths, the sensors' units and the tunnel."""
    aircraft, gains = Aircraft(airframe, noise=0), (-0.5, 0.6, 1.0)
    flight = fly(aircraft, sweep_plan(airframe, 0, 10), TunnelModel(aircraft, 0), Indi(airframe.spec), Fault(0, gains))
    x, measured, _ = Conditioner(airframe.spec).process(flight.x, flight.gyros, flight.t)
    true = WindTunnel(airframe).coefficients(x, np.array(gains))
    assert (np.sqrt(np.mean((measured - true) ** 2, 0)) < 2 * airframe.step * true.std(0)).all()  # 2 % at 100 Hz


def test_turbulence_disturbs_the_aircraft():
    def alphas(turbulence):
        aircraft = Aircraft(F16, noise=0, turbulence=turbulence)
        return [aircraft.step(np.zeros(3)) or aircraft.read().x[0] for _ in range(100)]

    assert np.diff(alphas(3), 2).std() > 10 * np.diff(alphas(0), 2).std()


def test_sensors_are_as_late_biased_and_noisy_as_asked():
    sensors = Sensors(gyros=Sensor(delay=0.025), vanes=Sensor(bias=1), surfaces=Sensor(noise=0.5))
    aircraft, rows = Aircraft(F16, sensors=sensors), []
    for row in range(300):
        aircraft.step(np.full(3, 0.02 * np.sin(row / 10)))
        rows.append((*aircraft.read(), aircraft.rates, aircraft.state))
    x, gyros, t, rates, state = map(np.array, zip(*rows, strict=True))
    np.testing.assert_allclose(gyros[:, 0], np.interp(t - 0.025, t, rates[:, 0]), atol=1e-3)
    errors = np.degrees(x[:, :9] - state)
    assert np.ptp(errors[:, 0]) < 1e-9 < abs(errors[0, 0]) == pytest.approx(abs(np.degrees(aircraft.bias[0])))
    np.testing.assert_allclose(errors[:, 6:].std(axis=0), 0.5, rtol=0.15)
    with pytest.raises(InputError, match="delay is -1"):
        Sensor(delay=-1)


def test_a_sortie_is_repeatable_and_stays_in_the_air():
    x = sorties.sortie(3, 40)
    np.testing.assert_array_equal(x[:500], sorties.sortie(3, 40)[:500])
    assert np.ptp(x[:, 0]) > 0.2
    assert -0.18 < x[:, 0].min() < x[:, 0].max() < 0.62
