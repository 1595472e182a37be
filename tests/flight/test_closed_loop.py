import pytest

from benchmarks.closed_loop import Case, InProcess, run
from loftline_client.controllers import Indi, Ndi
from loftline_client.demo.baselines import TunnelModel
from loftline_client.demo.flight import Fault, fly
from loftline_client.simulator import F16, LIGHT_TURBULENCE, Aircraft, sweep_plan


@pytest.mark.parametrize(("kind", "gains", "axis"), [(Indi, (-1, 1, 1), 0), (Ndi, (1, 0.3, 1), 1)])
def test_the_gain_is_right_soon_after_a_fault_and_stays_right(kind, gains, axis):
    plan, fault, learner = sweep_plan(F16, 1, 20), Fault(16.8, gains), InProcess(F16.spec)
    ours = fly(Aircraft(F16, 1), plan, learner, kind(F16.spec), fault)
    after = ours.t > fault.t + 0.15
    ratio = ours.effectiveness[after, axis, axis] / ours.true_effectiveness[after, axis, axis]
    assert 0.4 < ratio.min() < ratio.max() < 1.5 and ratio[20:] == pytest.approx(1, abs=0.3)
    assert fault.t < learner.events[0].t < fault.t + 0.2

    aircraft = Aircraft(F16, 1)
    best = fly(aircraft, plan, TunnelModel(aircraft, 0), kind(F16.spec), fault)
    errors = [flight.tracking_error(flight.wanted, fault.t + 1)[axis] for flight in (ours, best)]
    assert errors[0] < 1.15 * errors[1]


def test_a_weak_elevator_that_answers_gyro_noise_does_not_run_onto_its_stop():
    """What the instruments had found of the healthy loop would make it seem reversed."""
    result = run(Case("f15", LIGHT_TURBULENCE, "INDI", "elevator at 30 %"), "Loftline", seed=4)
    assert result.about_command < 2.0  # deg/s, where the true model has 0.7
