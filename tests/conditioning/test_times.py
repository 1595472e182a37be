"""Bursts, coarse clocks, dropouts, wrong units, and senders that share a stream."""

import numpy as np
import pytest

import loftline
from loftline import streams
from loftline.conditioning import Conditioner
from tests.conditioning.rolls import error, flight, identified, learnt, spec

seeds = pytest.mark.parametrize("seed", range(3))


def stamped_on_arrival(t, size, spacing):
    place = np.arange(len(t)) % size
    return t[np.arange(len(t)) - place] + place * spacing


@seeds
@pytest.mark.parametrize("lag", [0.0, 0.05])
@pytest.mark.parametrize(("rate", "size", "spacing"), [(100, 4, 0), (100, 4, 1e-3), (200, 4, 2e-5), (500, 16, 1e-4)])
def test_rows_stamped_in_bursts_are_learnt(seed, lag, rate, size, spacing):
    x, y, t = flight(seed, rate=rate, lag=lag)
    model = learnt(spec(lag=lag), x, y, stamped_on_arrival(t, size, spacing))
    assert error(model) < 0.08
    assert model.dropped["repeated_time"] == pytest.approx(len(t) * (1 - 1 / size), rel=0.03)


def test_times_are_believed_again_once_the_bursts_end():
    x, y, t = flight(0)
    t[:1000] = stamped_on_arrival(t[:1000], 8, 1e-5)
    kept = Conditioner(loftline.read_spec(spec(20))).process(x, y, t)[2]
    assert np.count_nonzero(kept > 7) > 0.99 * np.count_nonzero(t > 7)


@seeds
@pytest.mark.parametrize("cutoff", [None, 10])
def test_a_coarse_clock_teaches_what_it_can(seed, cutoff):
    x, y, t = flight(seed, seconds=60)
    assert error(learnt(spec(cutoff), x, y, (t + 2e5).astype(np.float32))) < 0.05  # ticks of 16 ms
    for epoch in (5e6, 1.8e9):  # of 0.5 s and of 128 s
        model = learnt(spec(cutoff), x, y, (t + epoch).astype(np.float32))
        assert not identified(model)
        assert model.dropped["repeated_time"] > 0.99 * len(t)


@seeds
@pytest.mark.parametrize(("lag", "steps"), [(0.0, False), (0.05, False), (0.05, True), (0.15, True)])
@pytest.mark.parametrize(("lost", "every"), [(10, 40), (30, 100)])
def test_frequent_dropouts_leave_enough_to_learn(seed, lag, steps, lost, every):
    x, y, t = flight(seed, lag=lag, steps=steps)
    heard = np.arange(len(t)) % every < every - lost
    model = learnt(spec(lag=lag), x[heard], y[heard], t[heard])
    assert error(model) < 0.08
    assert 0 < model.dropped["gap"] < 0.5 * model.samples


@seeds
@pytest.mark.parametrize("cutoff", [None, 100])
def test_every_row_is_a_sample_or_is_counted(seed, cutoff):
    rng, conditioner = np.random.default_rng(seed), Conditioner(loftline.read_spec(spec(cutoff, lag=0.01)))
    t = np.cumsum(rng.choice([0.01, 0, 0.08, 3, -0.1], 3000, p=[0.9, 0.04, 0.02, 0.02, 0.02]))
    t, x = np.r_[t, t[-1] + np.arange(1, 50) / 100], np.r_[rng.standard_t(2, (3000, 2)), np.zeros((49, 2))]
    kept, dropped = conditioner.process(x, x[:, :1], t)[2], conditioner.take_dropped()
    assert len(kept) + sum(dropped.values()) == len(t)
    assert {"start", "gap", "step_back", "repeated_time", "spike"} <= set(dropped)


def test_the_counts_survive_saving_and_a_reset(tmp_path):
    x, y, t = flight(0, seconds=3)
    model = learnt(spec(), x, y, t + (t > 1))
    model.reset()
    model.save(tmp_path / "model")
    assert loftline.load(tmp_path / "model").dropped == model.dropped
    assert model.dropped["start"] == pytest.approx(model.dropped["gap"], abs=2)


@pytest.mark.parametrize("rate", [50, 1000])
@pytest.mark.parametrize("unit", [1e3, 1e6])
@pytest.mark.parametrize("source", [spec(), spec(None, lag=0.03), spec(lag=0.03)])
def test_times_in_another_unit_are_refused_and_change_nothing(rate, unit, source):
    x, y, t = flight(0, seconds=4, rate=rate)
    model, twin = (learnt(source, x[:100], y[:100], t[:100]) for _ in range(2))
    for method in (model.learn, model.fit):
        with pytest.raises(loftline.InputError, match="milliseconds"):
            method(x[100:], y[100:], unit * t[100:])
    for each in (model, twin):
        each.learn(x[100:], y[100:], t[100:])
    assert (model.samples, model.dropped, error(model)) == (twin.samples, twin.dropped, error(twin))


def test_milliseconds_are_noticed_one_row_at_a_time():
    model, (x, y, t) = loftline.Model(spec()), flight(0, seconds=1)
    for row in range(8):
        model.learn(x[row], y[row], 1000 * t[row])
    with pytest.raises(loftline.InputError, match="milliseconds"):
        model.learn(x[8], y[8], 1000 * t[8])
    assert sum(model.dropped.values()) == model.samples == 8


def test_slow_logs_and_idle_senders_are_not_refused():
    x, y, t = flight(0, seconds=5)
    assert sum(learnt(spec(0.01, lag=30), x, y, 2000 * t).dropped.values()) < 50
    assert sum(learnt(spec(15), x, y, 100 * t).dropped.values()) < 10
    model = learnt(spec(), x, y, t)
    for beat in range(1, 30):
        model.learn(x[0], y[0], 5.0 * beat)
    model.learn(x, y, t + 200)
    assert error(model) < 0.02


@seeds
@pytest.mark.parametrize("lag", [0.0, 0.05])
@pytest.mark.parametrize("offset", [0.0, 0.002, -0.003, 0.1, 500.0])
@pytest.mark.parametrize(("senders", "rows"), [(2, 1), (2, 10), (2, 50), (2, 100), (3, 200)])
def test_senders_that_share_a_stream_mislead_nobody(seed, lag, offset, senders, rows):
    flights = [flight(10 * seed + k, seconds=10, lag=lag) for k in range(senders)]
    batches = [
        (x[start : start + rows], y[start : start + rows], t[start : start + rows] + k * offset)
        for start in range(0, 2000, rows)
        for k, (x, y, t) in enumerate(flights)
    ]
    model = learnt(spec(lag=lag), *map(np.concatenate, zip(*batches, strict=True)))
    assert error(model) < 0.05 or (rows < 100 and not identified(model))


@seeds
@pytest.mark.parametrize("cutoff", [None, 10, 30])
@pytest.mark.parametrize("offset", [0.001, 0.0025])
def test_senders_that_alternate_on_one_clock_are_noticed(seed, cutoff, offset):
    (x, y, t), (other_x, other_y, _) = (flight(2 * seed + k, seconds=10, lag=0.1, steps=True) for k in range(2))
    pairs = (x, other_x), (y, other_y), (t, t + offset)
    model = learnt(spec(cutoff, lag=0.1), *(np.stack(pair, axis=1).reshape(4000, -1) for pair in pairs))
    assert not identified(model)
    assert model.dropped["interleaved"] > 3000


def test_vibration_at_half_the_rate_is_not_a_second_sender():
    x, y, t = flight(0)
    x[:, 0] = y[:, 0] = y[:, 0] + 0.3 * (-1) ** np.arange(len(t))
    assert "interleaved" not in learnt(spec(), x, y, t).dropped


def test_streams_that_take_turns_teach_what_they_would_one_after_another(tmp_path):
    x, y, t = flight(0, seconds=200)
    flights = np.arange(len(t))[: 600 * 60].reshape(600, 60)
    in_turn, in_order = loftline.Model(spec()), loftline.Model(spec())
    for name, rows in enumerate(flights):
        in_order.learn(x[rows], y[rows], t[rows], stream=str(name))
    for part in np.hsplit(flights, 3):
        for name, rows in enumerate(part):
            in_turn.learn(x[rows], y[rows], t[rows], stream=str(name))
        in_turn.save(tmp_path / "model")
        in_turn = loftline.load(tmp_path / "model")
    assert in_turn.dropped == in_order.dropped
    assert max(error(in_turn), error(in_order)) < 0.02


def test_streams_beyond_the_bound_are_counted(monkeypatch, tmp_path):
    monkeypatch.setattr(streams, "MAX_STREAMS", 5)
    model = loftline.Model(spec())
    for name in range(12):
        model.learn([0, 0], [0], 0.0, stream=str(name))
    model.save(tmp_path / "model")
    assert loftline.load(tmp_path / "model").forgotten_streams == 7


def test_a_fit_that_finds_lags_keeps_the_count_of_forgotten_streams(monkeypatch):
    monkeypatch.setattr(streams, "MAX_STREAMS", 1)
    model = loftline.Model(spec(lag="auto"))
    for name in "ab":
        model.learn([0, 0], [0], 0.0, stream=name)
    model.fit(*flight(0))
    assert not model.spec.unknown_lags and model.forgotten_streams == 1


def test_positions_refuses_a_stream_that_is_no_name():
    with pytest.raises(loftline.InputError, match="stream must be a name, not int"):
        loftline.Model(spec()).positions([0, 0], 0.0, stream=1)


def test_an_event_in_a_later_flight_of_one_call_has_that_flights_sample_number():
    rng, row = np.random.default_rng(0), np.arange(3000)
    u = np.sin(0.1 * row) + np.sin(0.23 * row)
    y = np.where(row < 2600, 12, -12) * u + rng.normal(0, 0.02, len(row))
    inputs = {"u": {"range": [-2, 2], "control": True}}
    model = loftline.Model({"inputs": inputs, "outputs": {"y": "u"}, "conditioning": {"cutoff_hz": 15}})
    model.learn(u, y, row % 1000 / 100)
    event = model.events[-1]
    assert 2600 < event.sample < 2700 and event.t == (event.sample - 1) % 1000 / 100
