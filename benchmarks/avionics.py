"""Derivatives and their honesty on late, biased and noisy sensors, under feedback, on three aircraft.

A controller that knows the true model flies, and each estimator rides along on the same readings.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import loftline
from benchmarks.errors import rms
from benchmarks.options import is_quick
from benchmarks.timing import print_table
from loftline_client.controllers import Indi
from loftline_client.demo.baselines import LinearRls, TunnelModel
from loftline_client.demo.flight import fly, surface_excitation
from loftline_client.simulator import AIRFRAMES, LIGHT_TURBULENCE, REALISTIC, SURFACES, Aircraft, WindTunnel, sweep_plan

CALL = 10  # rows between two questions
SECONDS, SCORED_FROM = 150, 60
WRONG = 0.25  # of a derivative's size


class Score(NamedTuple):
    error: float
    usable: float
    misled: float
    covered: float
    events: int


def healthy_flight(airframe, turbulence, seed, seconds):
    aircraft = Aircraft(airframe, seed, turbulence=turbulence, sensors=REALISTIC)
    controller, excitation = Indi(airframe.instrumented_spec), surface_excitation(airframe, seed, floor=1)
    return fly(
        aircraft, sweep_plan(airframe, seed, seconds), TunnelModel(aircraft, 0), controller, excitation=excitation
    )


def own_axes(matrices):
    return np.asarray(matrices)[..., SURFACES].diagonal(0, 1, 2)


def score(spec, flight, true, scored):
    model, answers = loftline.Model(spec), []
    x = flight.x[:, : len(model.spec.inputs)]
    positions = np.empty_like(x)
    for start in range(0, len(x), CALL):
        rows = slice(start, start + CALL)
        positions[rows] = model.positions(x[rows], flight.t[rows])
        assessment = model.assess(positions[start])
        answers.append((model.evaluate(positions[start]).jacobian, assessment.jacobian_std, assessment.identified))
        model.learn(x[rows], flight.gyros[rows], flight.t[rows])
    served, std, identified = (own_axes(column)[scored] for column in zip(*answers, strict=True))
    errors = np.abs(served - true)
    misled = (identified & (errors > WRONG * rms(true))).mean(axis=0).max()
    return Score(
        gmean(rms(errors) / rms(true)), identified.mean(), misled, (errors <= 2 * std).mean(), len(model.events)
    )


def compare(airframe, turbulence, seed, seconds):
    flight = healthy_flight(airframe, turbulence, seed, seconds)
    scored, rls = flight.t[::CALL] >= SCORED_FROM, LinearRls(airframe.instrumented_spec)
    true = WindTunnel(airframe).effectiveness(flight.state[::CALL][scored]).diagonal(0, 1, 2)
    served = [rls.step(*reading).jacobian.copy() for reading in zip(flight.x, flight.gyros, flight.t, strict=True)]
    peer = gmean(rms(own_axes(served)[::CALL][scored] - true) / rms(true))
    return peer, *(score(spec, flight, true, scored) for spec in (airframe.spec, airframe.instrumented_spec))


def main():
    quick, rows = is_quick(__doc__, "one short flight of each"), []
    seeds, seconds = (range(40, 41), 80) if quick else (range(40, 43), SECONDS)
    with threadpool_limits(1):
        for name, airframe in AIRFRAMES.items():
            for air, turbulence in (("calm", 0), ("turbulence", LIGHT_TURBULENCE)):
                peer, *ours = zip(*(compare(airframe, turbulence, seed, seconds) for seed in seeds), strict=True)
                medians = np.median(ours, axis=1)
                errors = (f"{error:.3f}" for error in (np.median(peer), *medians[:, 0]))
                shares = (f"{100 * without:.0f}, {100 * with_them:.0f}" for without, with_them in medians.T[1:4])
                events = ", ".join(f"{count:.0f}" for count in np.sum(ours, axis=1)[:, 4])
                rows.append([f"{name.upper()}, {air}", *errors, *shares, events])
    header = (
        "Flight",
        "Linear RLS",
        "Loftline",
        "With instruments",
        "Identified, %",
        "Misled, %",
        "Covered, %",
        "Events",
    )
    print_table(f"Medians of {len(seeds)} seeds. Pairs are without instruments and with them", header, rows)


if __name__ == "__main__":
    main()
