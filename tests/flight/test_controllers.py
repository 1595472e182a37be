import numpy as np
import pytest

from loftline.errors import SpecError
from loftline_client.controllers import Indi, Ndi
from loftline_client.demo.baselines import Answer, LinearRls, TunnelModel
from loftline_client.demo.flight import Fault, fly
from loftline_client.simulator import F16, SURFACES, Aircraft, sweep_plan

pytestmark = pytest.mark.parametrize("kind", [Indi, Ndi])

WANTED, AT_REST = np.array([0.1, 0.05, 0.02]), np.zeros(3)


def reply(effectiveness, identified, pressure=9000.0):
    x, jacobian = np.zeros(11), np.zeros((3, 11))
    x[9], jacobian[:, SURFACES] = pressure, effectiveness
    return Answer(x, np.zeros(3), jacobian, np.full((3, 11), identified))


def test_the_true_model_flies_through_a_reversal_and_a_fixed_one_does_not(kind):
    def error(delay):
        aircraft = Aircraft(F16)
        flight = fly(
            aircraft, sweep_plan(F16, 0, 9), TunnelModel(aircraft, delay), kind(F16.spec), Fault(4, (-1, 1, 1))
        )
        return flight.tracking_error(flight.ideal, 4)

    assert error(0).max() < 2
    assert error(np.inf)[0] > 20


def test_the_rls_baseline_notices_a_reversal_and_recovers(kind):
    rls = LinearRls(F16.spec)
    flight = fly(Aircraft(F16), sweep_plan(F16, 0, 20), rls, kind(F16.spec), Fault(14, (-1, 1, 1)))
    assert 14 < rls.alarms[0] < 14.3
    assert flight.effectiveness_error(flight.effectiveness, 16)[0] < 0.2


def test_the_prior_holds_until_a_derivative_is_identified_and_never_returns(kind):
    controller, reversed_ = kind(F16.spec), np.diag([-0.05, -0.5, -0.045])
    ailerons = [
        controller.command(WANTED, AT_REST, reply(reversed_, identified), 0.01 * row)[0]
        for row, identified in enumerate([False, True, False])
    ]
    assert np.sign(ailerons).tolist() == [1, -1, -1]


@pytest.mark.parametrize("aileron", [0.0, 1e-9, -1e-5])
def test_a_dead_surface_is_left_alone_while_the_others_work(kind, aileron):
    def command(cl_da):
        return kind(F16.spec).command(WANTED, AT_REST, reply(np.diag([cl_da, -0.5, -0.045]), True), 0.0)

    assert abs(command(aileron)[0]) < 0.01
    np.testing.assert_allclose(command(aileron)[1:], command(0.05)[1:])


@pytest.mark.parametrize("effectiveness", [0.0, 0.05])
@pytest.mark.parametrize("pressure", [9000.0, 0.0])
def test_commands_stay_within_travel_for_a_singular_matrix_or_no_airspeed(kind, effectiveness, pressure):
    controller = kind(F16.spec)
    for t in (0.0, 0.0, 0.01, -5.0):
        command = controller.command(WANTED, AT_REST, reply(effectiveness, True, pressure), t)
        assert (np.abs(command) <= [0.375, 0.436, 0.524]).all()


def test_a_spec_that_cannot_be_flown_is_refused(kind):
    spec = F16.spec.to_mapping()
    del spec["outputs"][1]["nominal"]
    with pytest.raises(SpecError, match="nominal"):
        kind(spec)
    del spec["rigid_body"]
    with pytest.raises(SpecError, match="rigid_body"):
        kind(spec)
