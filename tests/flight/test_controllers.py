from dataclasses import replace

import numpy as np
import pytest

from loftline.errors import InputError, SpecError
from loftline_client.controllers import Indi, Ndi
from loftline_client.demo.baselines import Answer, LinearRls, TunnelModel
from loftline_client.demo.flight import Fault, fly
from loftline_client.simulator import F16, SURFACES, Aircraft, sweep_plan

pytestmark = pytest.mark.parametrize("kind", [Indi, Ndi])

WANTED, AT_REST = np.array([0.1, 0.05, 0.02]), np.zeros(3)


def reply(effectiveness, std=0.0, pressure=9000.0):
    x, jacobian = np.zeros(11), np.zeros((3, 11))
    x[9], jacobian[:, SURFACES] = pressure, effectiveness
    return Answer(x, np.zeros(3), jacobian, np.full((3, 11), std == 0), np.full((3, 11), std))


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


def ailerons(controller, *replies):
    return np.array([controller.command(WANTED, AT_REST, one, 0.01 * row)[0] for row, one in enumerate(replies)])


def with_aileron(cl_da, std=0.0):
    return reply(np.diag([cl_da, -0.5, -0.045]), std)


def test_the_prior_holds_until_a_derivative_is_identified_and_never_returns(kind):
    unknown = with_aileron(0.0, np.inf)
    assert np.sign(ailerons(kind(F16.spec), unknown, with_aileron(-0.05), *[unknown] * 99)).tolist() == [1] + [-1] * 100


def test_an_unidentified_estimate_counts_by_its_standard_deviation(kind):
    def flown(cl_da, std):
        ailerons(controller := kind(F16.spec), with_aileron(0.05), *[with_aileron(cl_da, std)] * 100)
        return controller.effectiveness[0, 0]

    assert flown(-0.05, 0.02) == pytest.approx(-0.05, rel=0.1) and flown(-0.05, 0.06) < -0.03
    assert flown(-0.05, 0.5) == pytest.approx(0.05, rel=0.1)
    assert 0.03 < flown(0.03, 0.005) < flown(0.03, 0.02) < flown(0.03, 0.1) < 0.05


def test_a_weak_estimate_of_unsure_sign_keeps_the_old_sign(kind):
    ailerons(controller := kind(F16.spec), with_aileron(0.05), *[with_aileron(-0.005, 0.03)] * 100)
    assert 0.005 < controller.effectiveness[0, 0] < 0.03


def test_an_estimate_lost_in_its_noise_makes_no_chatter(kind):
    noisy = [with_aileron(cl_da, 0.1) for cl_da in np.random.default_rng(0).normal(0.05, 0.05, 200)]
    commands = ailerons(kind(F16.spec), with_aileron(0.05), *noisy)
    assert commands.min() > 0 and np.abs(np.diff(commands)).max() < 0.1 * commands[0]


def test_a_jammed_surface_is_left_out_and_its_twin_makes_up_for_it(kind):
    spec, jacobian = F16.spec.to_mapping(), np.zeros((3, 12))
    spec["inputs"].append({"name": "twin", "range": [-0.375, 0.375], "control": True})
    spec["outputs"][0]["formula"] += " + twin"
    jacobian[:, SURFACES], jacobian[0, 11] = np.diag([0.05, -0.5, -0.045]), 0.05
    healthy = Answer(9000 * np.eye(12)[9], np.zeros(3), jacobian, np.ones((3, 12), bool), 0 * jacobian)
    both, one = (kind(spec).command(WANTED, AT_REST, a, 0.0) for a in (healthy, replace(healthy, unavailable=(6,))))
    assert one[0] == 0 and one[3] == pytest.approx(both[0] + both[3], rel=0.01)


def test_a_command_asks_no_more_than_the_rate_limit(kind):
    spec = F16.spec.to_mapping()
    spec["inputs"][6] |= {"rate_limit": 0.1, "lag": 0.04}
    assert ailerons(kind(spec), *[with_aileron(0.05)] * 2)[1] == pytest.approx(0.1 * (0.04 + 0.01))


def test_bad_settings_and_readings_are_named(kind):
    with pytest.raises(InputError, match="priorities"):
        kind(F16.spec, priorities=[1, 0, 1])
    with pytest.raises(InputError, match="must be finite"):
        kind(F16.spec).command(WANTED, np.full(3, np.nan), with_aileron(0.05), 0.0)
    with pytest.raises(InputError, match="the controller's spec"):
        kind(F16.instrumented_spec).command(WANTED, AT_REST, with_aileron(0.05), 0.0)


@pytest.mark.parametrize("aileron", [0.0, 1e-9, -1e-5])
def test_a_dead_surface_is_left_alone_while_the_others_work(kind, aileron):
    def command(cl_da):
        return kind(F16.spec).command(WANTED, AT_REST, with_aileron(cl_da), 0.0)

    assert abs(command(aileron)[0]) < 0.01
    np.testing.assert_allclose(command(aileron)[1:], command(0.05)[1:])


@pytest.mark.parametrize("effectiveness", [0.0, 0.05])
@pytest.mark.parametrize("pressure", [9000.0, 0.0])
def test_commands_stay_within_travel_for_a_singular_matrix_or_no_airspeed(kind, effectiveness, pressure):
    controller = kind(F16.spec)
    for t in (0.0, 0.0, 0.01, -5.0):
        command = controller.command(WANTED, AT_REST, reply(effectiveness, 0.0, pressure), t)
        assert (np.abs(command) <= [0.375, 0.436, 0.524]).all()


def test_a_spec_that_cannot_be_flown_is_refused(kind):
    spec = F16.spec.to_mapping()
    del spec["outputs"][1]["nominal"]
    with pytest.raises(SpecError, match="nominal"):
        kind(spec)
    del spec["rigid_body"]
    with pytest.raises(SpecError, match="rigid_body"):
        kind(spec)
