from dataclasses import replace

import numpy as np
import pytest

from loftline.errors import InputError
from loftline.results import Event
from loftline_client.controllers import Excitation
from loftline_client.demo.baselines import Answer
from loftline_client.simulator import F16, SURFACES

SPEC, PEAKS = F16.instrumented_spec, {"da": 0.05, "de": 0.03, "dr": 0.07}


def reply(*relative_std):
    jacobian, std = np.zeros((2, 3, 14))
    jacobian[:, SURFACES] = np.diag([0.05, -0.5, -0.045])
    std[:, SURFACES] = np.diag(np.multiply([0.05, 0.5, 0.045], relative_std))
    return Answer(np.zeros(14), np.zeros(3), jacobian, std < 0, std)


def run(excitation, answer, start, end, events=()):
    return np.array([excitation.step(answer, t, events) for t in np.arange(start, end, 0.02)])


def test_the_signals_are_orthogonal_in_band_and_of_low_peak():
    signals = run(Excitation(SPEC, PEAKS), reply(np.inf), 0, 15)[-500:]
    peaks = np.abs(signals).max(axis=0)
    assert (peaks <= list(PEAKS.values())).all() and peaks == pytest.approx(list(PEAKS.values()), rel=0.02)
    np.testing.assert_allclose(np.corrcoef(signals.T), np.eye(3), atol=1e-3)
    power, hz = np.abs(np.fft.rfft(signals, axis=0)) ** 2, np.fft.rfftfreq(500, 0.02)
    assert power[(hz < 0.19) | (hz > 2.21)].sum() < 1e-6 * power.sum()
    assert (peaks / signals.std(axis=0) < 1.4 * np.sqrt(2)).all()  # random phases give about 1.8 times a sine's


def test_only_an_uncertain_control_is_shaken_and_it_rests_once_known():
    excitation = Excitation(SPEC, PEAKS)
    assert run(excitation, reply(0.01, 0.3, 0.01), 0, 5).any(axis=0).tolist() == [False, True, False]
    assert np.abs(run(excitation, reply(0.01), 5, 20)[-50:]).max() < 1e-4


def test_an_output_that_no_control_moves_is_no_reason_to_shake():
    answer = reply(0.01)
    answer.jacobian[2], answer.jacobian_std[2], answer.identified[2] = 1e-7, 1e-6, True
    assert not run(Excitation(SPEC, PEAKS), answer, 0, 1).any()


def test_a_new_event_wakes_its_control_for_a_while():
    excitation, old = Excitation(SPEC, PEAKS), Event(0, ("Cm",), "sudden", 1, 0)
    assert not run(excitation, reply(0.01), 0, 1, [old]).any()
    events = old, Event(1, ("Cl",), "sudden", 2, 100, "da", -1.0)
    run(excitation, reply(0.01), 1, 3, events)
    assert excitation.levels == pytest.approx([1, 0, 0], abs=0.01)
    run(excitation, reply(0.01), 3, 20, events)
    assert excitation.levels.max() < 0.01


def test_a_failed_actuator_is_not_shaken_and_a_slow_one_not_too_fast():
    spec = SPEC.to_mapping()
    spec["inputs"][7]["rate_limit"] = 0.1
    signals = run(Excitation(spec, PEAKS), replace(reply(1), unavailable=(6,)), 0, 12)
    assert not signals[:, 0].any() and 0.02 < np.abs(np.diff(signals[:, 1])).max() / 0.02 < 0.05


def test_the_instruments_hold_the_last_signal():
    excitation = Excitation(SPEC, {"de": 0.03})
    signal = run(excitation, reply(1), 0, 1)[-1]
    assert signal[1] and not signal[[0, 2]].any()
    for x in (np.arange(11), np.arange(14)):
        assert excitation.with_instruments(x).tolist() == [*range(11), *signal]
    with pytest.raises(InputError, match="14 inputs, or 11"):
        excitation.with_instruments(np.zeros(12))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": {"alpha": 1}}, "no control 'alpha'"),
        ({"limits": {"da": -1}}, "peak of 'da'"),
        ({"band": (1, 1.1), "period": 2}, "widen the band"),
        ({"band": (0, 1)}, "0 < low < high"),
        ({"floor": 2}, "from 0 to 1"),
        ({"instruments": {"da": "qbar"}}, "instrument = true"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Excitation(SPEC, **{"limits": PEAKS} | options)
