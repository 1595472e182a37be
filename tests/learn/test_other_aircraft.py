"""Aircraft and logs unlike the F-16's: what is called identified is right, and the deviation covers the rest."""

import pytest

from benchmarks import light_aircraft, multirotor
from benchmarks.honesty import score
from loftline_client.simulator import C182, LIGHT_TURBULENCE


@pytest.mark.parametrize(("turbulence", "error", "usable"), [(0, 0.08, 0.6), (LIGHT_TURBULENCE, 0.25, 0)])
def test_a_light_aircraft_flown_by_hand_and_logged_by_its_commands(turbulence, error, usable):
    ride = light_aircraft.flown_by_hand(turbulence, 2, 120)
    for spec in (C182.spec, C182.instrumented_spec):
        found = score(light_aircraft.with_lag(spec, light_aircraft.DECLARED_LAG), ride)
        assert found.error < error and found.usable >= usable
        assert found.misled < 0.01 and found.covered > 0.85 and not found.events


@pytest.mark.parametrize(("gusty", "error"), [(False, 0.05), (True, 0.4)])
def test_a_multirotor_at_500_hz_with_an_unknown_motor_lag(gusty, error):
    found = score(multirotor.spec_with("auto"), multirotor.flown(False, gusty, 0, 14))
    assert found.error < error and found.misled < 0.01 and found.covered > 0.85 and not found.events
