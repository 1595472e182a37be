import numpy as np
import pytest

from benchmarks.hexacopter import lose_a_motor
from benchmarks.hexacopter_plant import EFFECTIVENESS, HOVER
from benchmarks.rotorcraft import GRAVITY, STEP, rotor_spec
from benchmarks.throws import throw
from loftline.errors import SpecError
from loftline.results import Health, InputTiming, Measured
from loftline_client.controllers import MultirotorIndi
from loftline_client.demo.baselines import Answer

SPEC = rotor_spec(6, measured=False, nominal=EFFECTIVENESS)


def exact(x):
    return Answer(x, EFFECTIVENESS @ x, EFFECTIVENESS, np.ones((4, 6), bool), np.zeros((4, 6)))


def test_a_saturating_yaw_demand_takes_neither_roll_nor_thrust():
    command = MultirotorIndi(SPEC).command([GRAVITY, 0.5, 0, 20], [GRAVITY, 0, 0, 0], exact(np.full(6, HOVER)), 0.0)
    thrust, roll, pitch, yaw = EFFECTIVENESS @ command
    assert (roll, pitch) == pytest.approx((10, 0), abs=0.3) and thrust == pytest.approx(GRAVITY, rel=0.1) and yaw > 2


@pytest.mark.parametrize(("lead", "delay"), [(0.3, 0.008), (0, 0.04)])
def test_the_learnt_timing_steadies_a_yaw_loop_that_rings_without_it(lead, delay):
    def ringing(told):
        controller, lag, rate = MultirotorIndi(SPEC, filter_hz=15 if lead else 8), 0.02, 0.0
        terms = [{"yaw": Measured(lead * slope, 0)} for slope in EFFECTIVENESS[3]]
        timing = [InputTiming(Measured(delay, 0), Measured(lag, 0), term) for term in terms]
        if told:
            controller.use_timing(Health({}, dict(zip(SPEC.input_names, timing, strict=True))))
        past, rates = [np.full(6, HOVER)] * 50, []
        for t in np.arange(600) * STEP:
            felt, before = past[-1 - round(delay / STEP)], past[-2 - round(delay / STEP)]
            rates.append(rate := rate + EFFECTIVENESS[3] @ (STEP * felt + lead * (felt - before)))
            command = controller.command([GRAVITY, 0, 0, 0.2], [GRAVITY, 0, 0, rate], exact(past[-1]), t)
            past.append(past[-1] + STEP / lag * (command - past[-1]))
        return np.abs(np.diff(rates, 2)[300:]).max(), rates[-1]

    (steady, reached), (rough, _) = ringing(True), ringing(False)
    assert steady < rough / 3 and reached == pytest.approx(0.2, rel=0.2)


@pytest.mark.parametrize("measured", [False, True])
def test_a_hexacopter_that_loses_a_motor_stays_upright(measured):
    tilt, events = lose_a_motor(7, measured, told=False, healthy=4, after=1)
    assert tilt < 10 and events[0].control == "m1" and 0 < events[0].t < 0.1


def test_a_thrown_quadrotor_learns_itself():
    assert throw(2000, exciting=0.45)


def test_a_spec_without_the_four_axes_is_refused():
    for axes, message in (
        ("az roll", "four outputs"),
        ("az roll pitch r", "no output 'r'"),
        ("roll az pitch yaw", "diff"),
    ):
        with pytest.raises(SpecError, match=message):
            MultirotorIndi(SPEC, axes.split())
