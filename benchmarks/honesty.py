"""How right a model's control derivatives are during a flight, and whether it says so when they are not."""

from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

import loftline
from benchmarks.errors import rms
from benchmarks.timing import print_table

CALL = 10  # rows between two questions
WRONG = 0.25  # of a derivative's size
NEVER = 1e9  # as the alarm of an RLS peer: on a healthy flight, a reset could only harm it


class Ride(NamedTuple):
    """A recorded flight. Its columns of `x` beyond a spec's inputs are left out."""

    x: np.ndarray
    y: np.ndarray
    t: np.ndarray
    entries: tuple[np.ndarray, np.ndarray]  # the outputs and inputs of the derivatives that are scored
    true: np.ndarray  # (questions, entries), at the last questions of the flight

    def scored(self, tables):
        """Of a table by output and input at each question."""
        return np.asarray(tables)[-len(self.true) :, *self.entries]

    def error(self, jacobians):
        return gmean(rms(self.scored(jacobians) - self.true) / rms(self.true))


class Score(NamedTuple):
    error: float
    usable: float
    misled: float
    covered: float
    events: int


def score(spec, ride):
    model, answers = loftline.Model(spec), []
    x = ride.x[:, : len(model.spec.inputs)]
    for start in range(0, len(x), CALL):
        rows = slice(start, start + CALL)
        here = model.positions(x[rows], ride.t[rows])[0]
        assessment = model.assess(here)
        answers.append((model.evaluate(here).jacobian, assessment.jacobian_std, assessment.identified))
        model.learn(x[rows], ride.y[rows], ride.t[rows])
    jacobians, *trust = zip(*answers, strict=True)
    errors, (std, identified) = np.abs(ride.scored(jacobians) - ride.true), map(ride.scored, trust)
    misled = (identified & (errors > WRONG * rms(ride.true))).mean(axis=0).max()
    return Score(ride.error(jacobians), identified.mean(), misled, (errors <= 2 * std).mean(), len(model.events))


def peer_error(rls, ride, inputs):
    served = [rls.step(x[:inputs], y, t).jacobian.copy() for x, y, t in zip(ride.x, ride.y, ride.t, strict=True)]
    return ride.error(served[::CALL])


def print_scores(flights):
    """By name and then by seed: the peer's error, and the scores without instruments and with them."""

    def row(name, seeds):
        peer, *ours = zip(*seeds, strict=True)
        medians, worst = np.median(ours, axis=1), np.max(ours, axis=1)
        errors = (f"{error:.3f}" for error in (np.median(peer), *medians[:, 0]))
        shares = (f"{100 * without:.0f}, {100 * with_them:.0f}" for without, with_them in medians.T[1:4])
        misled, events = 100 * worst[:, 2], np.sum(ours, axis=1)[:, 4]
        return name, *errors, *shares, "{:.1f}, {:.1f}".format(*misled), "{:.0f}, {:.0f}".format(*events)

    shares = "Identified, %", "Misled, %", "Covered, %", "Most misled, %"
    header = "Flight", "Linear RLS", "Loftline", "With instruments", *shares, "Events"
    title = "Medians of the seeds. Pairs are without instruments and with them"
    print_table(title, header, (row(*flight) for flight in flights))
