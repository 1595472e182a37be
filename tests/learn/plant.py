"""A rolling aircraft with two controls, p' = 25 da + 8 dr - 3 p + gusts, flown by a proportional controller."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

import loftline

SLOPES = np.array([-3.0, 25.0, 8.0])


class Flight(NamedTuple):
    x: np.ndarray  # p, and the controls' positions
    y: np.ndarray  # p'
    t: np.ndarray
    commands: np.ndarray
    shakes: np.ndarray


def multisines(rng, t):
    hertz = rng.uniform(0.3, 2.5, (2, 6))
    return np.sin(2 * np.pi * (t[:, None, None] * hertz + rng.random((2, 6)))).sum(axis=2) / np.sqrt(3)


def fly(seed, seconds=40, rate=100, shake=0.1, gust=0.0, noise=0.1, feedback=0.1, lag=0.03, gains=lambda t: (1, 1)):
    rng, t = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    shakes, kept = shake * multisines(rng, t), np.exp(-1 / (0.15 * rate))
    gusts = gust * lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=len(t)))
    x, y, commands, p, positions = np.zeros((len(t), 3)), np.zeros(len(t)), shakes.copy(), 0.0, np.zeros(2)
    for row, now in enumerate(t):
        commands[row, 0] -= feedback * p
        positions = positions - np.expm1(-1 / (lag * rate)) * (commands[row] - positions)
        x[row] = p, *positions
        y[row] = SLOPES[0] * p + (SLOPES[1:] * gains(now)) @ positions + gusts[row]
        p += y[row] / rate
    return Flight(x, y + noise * rng.normal(size=len(t)), t, commands, shakes)


def new_model(extra=None, cutoff_hz=None, outputs=("p_dot",), **control):
    surface = {"range": [-1, 1], "control": True, **control}
    inputs = {"p": {"range": [-5, 5]}, "da": surface, "dr": surface} | (extra or {})
    conditioning = {"cutoff_hz": cutoff_hz} if cutoff_hz else {}
    formulas = dict.fromkeys(outputs, "p + da + dr")
    return loftline.Model({"conditioning": conditioning, "inputs": inputs, "outputs": formulas})


def learnt(flight, **options):
    model = new_model(**options)
    model.learn(flight.x, flight.y, flight.t)
    return model


def errors(model, gains=(1, 1)):
    """Of the three slopes, as shares of their healthy sizes."""
    found = model.evaluate(np.zeros(len(model.spec.inputs))).jacobian[0, :3]
    return found / SLOPES - (1, *gains)


def deviations(model):
    return model.assess(np.zeros(len(model.spec.inputs))).jacobian_std[0, :3] / np.abs(SLOPES)
