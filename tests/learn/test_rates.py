"""Durations are seconds: the same flight behaves alike at any sample rate."""

import numpy as np
import pytest

from tests.learn.one_surface import flight, gain_error, measure, new_model
from tests.learn.reference import parts_of

RATES = 25, 100, 800


@pytest.mark.parametrize("rate", RATES)
def test_a_reversal_is_found_and_corrected_in_the_same_time(rate):
    (x, t), model = flight("sines", 33, rate), new_model()
    model.learn(x, measure(x, np.where(t < 30, 1, -1)), t)
    assert [30 <= event.t < 30.6 for event in model.events] == [True]
    assert gain_error(model, -1).max() < 0.08


@pytest.mark.parametrize("rate", RATES)
def test_two_seconds_at_one_place_are_learnt_and_the_last_second_is_held(rate):
    (x, t), model = flight("sines", 20, rate), new_model()
    model.learn(x, measure(x), t)
    saved = model._learner.arrays()
    assert len(x) - len(saved["model/samples/x"]) == pytest.approx(rate, abs=5)
    still = np.tile(x[-1], (30 * rate, 1))
    model.learn(still, measure(still), 20 + np.arange(len(still)) / rate)
    fading = np.log((x[-rate:, 1].var() + (x[-1, 1] - x[-rate:, 1].mean()) ** 2) / 0.01**2)  # of the gate's variance
    assert 2 < (parts_of(model).monitor.learnt - len(x)) / rate < 2 + fading + 3


def test_times_that_come_in_bursts_or_with_pauses_give_the_true_rate():
    (x, t), model = flight("sines", 20, 200), new_model()
    model.learn(x, measure(x), t[np.arange(len(t)) // 4 * 4] + 3600 * (t > 9.99))
    assert parts_of(model).work.clock["rate"] == 200
