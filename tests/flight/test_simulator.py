import numpy as np
import pytest

from benchmarks import sorties
from loftline.conditioning import Conditioner
from loftline_client.controllers import Indi
from loftline_client.demo.baselines import TunnelModel
from loftline_client.demo.flight import Fault, fly
from loftline_client.simulator import AIRFRAMES, F16, Aircraft, WindTunnel, sweep_plan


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


def test_a_sortie_is_repeatable_and_stays_in_the_air():
    x = sorties.sortie(3, 40)
    np.testing.assert_array_equal(x[:500], sorties.sortie(3, 40)[:500])
    assert np.ptp(x[:, 0]) > 0.2
    assert -0.18 < x[:, 0].min() < x[:, 0].max() < 0.62
