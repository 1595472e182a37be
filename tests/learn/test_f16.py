"""The accuracy benchmark's cases, on a short sortie of JSBSim's F-16."""

import numpy as np
import pytest

import loftline
from benchmarks.accuracy import CALL, fly, matrices, own_axes, rms
from benchmarks.avionics import healthy_flight
from benchmarks.levels import DENSE
from benchmarks.rls import linear_rls
from benchmarks.sorties import SPEC, SURFACES, effectiveness, sortie, truth
from loftline_client.simulator import F16, LIGHT_TURBULENCE


@pytest.fixture(scope="module")
def x():
    return sortie(0, 120)


def measured(x, noise, gains=1.0):
    return truth(x, gains) + noise * truth(x).std(axis=0) * np.random.default_rng(0).normal(size=(len(x), 3))


def in_flight_error(estimator, x, y):
    true = own_axes(effectiveness(x[::CALL]))
    return (rms((own_axes(fly(estimator, x, y)[1]) - true)[100:]) / rms(true)).mean()


@pytest.mark.parametrize(("polish", "noise"), [(True, 0.1), (False, 0.1), (True, 0.0)])
def test_it_beats_linear_rls_in_flight_with_noise_and_without(x, polish, noise):
    model = loftline.Model(SPEC | {"learning": {"polish": polish}})
    assert in_flight_error(model, x, measured(x, noise)) < 0.7 * in_flight_error(linear_rls(SPEC), x, measured(x, 0.1))
    assert model.events == ()


def test_a_reversed_aileron_and_a_weak_elevator_are_corrected_over_the_whole_envelope(x):
    model, gains, onset = loftline.Model(SPEC), (-1, 0.3, 1), 11_000
    fly(model, x, np.r_[measured(x, 0.1)[:onset], measured(x, 0.1, gains)[onset:]])
    errors = own_axes(matrices(model, x[::50]) - effectiveness(x[::50], gains))
    assert (rms(errors) / rms(own_axes(effectiveness(x[::50])))).max() < 0.07
    assert {"Cl", "Cm"} <= {name for event in model.events if 110 < event.t < 110.3 for name in event.outputs}


@pytest.mark.parametrize("seed", range(3))
def test_a_sudden_cruise_after_manoeuvres_raises_no_slow_alarm(x, seed):
    """For some seconds the gate is still open, while the surfaces only answer the noise."""
    model, jitter = loftline.Model(SPEC), np.random.default_rng(seed).standard_normal((1500, 3))
    model.learn(x[:11_000], measured(x, 0.1)[:11_000])
    before = own_axes(matrices(model, x[::50]))
    cruise = np.tile(x[np.linalg.norm((x - np.median(x, axis=0)) / x.std(axis=0), axis=1).argmin()], (len(jitter), 1))
    cruise[:, SURFACES] += 0.002 * jitter
    model.learn(cruise, truth(cruise) - 0.1 * truth(x).std(axis=0) * jitter)
    assert model.events == () and (rms(own_axes(matrices(model, x[::50])) - before) < 0.02 * rms(before)).all()


def test_instruments_do_not_spoil_a_dense_spline():
    flight, spec = healthy_flight(F16, LIGHT_TURBULENCE, seed=0, seconds=60), F16.instrumented_spec.to_mapping()
    flown, errors = slice(500, None, 50), []
    true = own_axes(effectiveness(flight.state[flown]))
    for model in (loftline.Model(spec), loftline.Model(spec | {"outputs": DENSE})):
        model.learn(flight.x, flight.gyros, flight.t)
        errors.append((rms(own_axes(matrices(model, flight.x[flown])) - true) / rms(true)).max())
        assert model.events == ()
    assert errors[1] < 1.5 * errors[0]
