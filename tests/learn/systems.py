"""A small aircraft with a known answer: a pitching moment in alpha, a pitch rate and two surfaces."""

import numpy as np

import loftline

SPEC = {
    "inputs": {
        "alpha": {"range": [-1, 1]},
        "q": {"range": [-1, 1]},
        "left": {"range": [-1, 1], "control": True},
        "right": {"range": [-1, 1], "control": True},
    },
    "outputs": {"m": "s(alpha) + q + left*s(alpha, cells=2) + right"},
}
NOISE = 0.03
both_engines = ("polish", [True, False])


def new_model(polish=True, spec=SPEC):
    return loftline.Model(spec | {"learning": {"polish": polish}})


def flight(seed, rows):
    """Smooth at 100 Hz: a slow sweep of alpha, and quicker surfaces."""
    rng, t = np.random.default_rng(seed), np.arange(rows) / 100
    bands = [(0.05, 0.3), (0.2, 1), (0.3, 2), (0.3, 2)]
    waves = [np.sin(2 * np.pi * (np.outer(t, rng.uniform(*band, 5)) + rng.random(5))).sum(axis=1) for band in bands]
    return np.tanh(np.column_stack(waves) / 2) * [1, 0.5, 0.4, 0.4]


def truth(x, gains=(1, 1)):
    alpha, q, left, right = x.T
    gains = np.asarray(gains, float).T
    return (alpha**3 - 0.5 * alpha - 0.4 * q + gains[0] * left * (2 - alpha**2) + gains[1] * 1.5 * right)[:, None]


def jacobian(x, gains=(1, 1)):
    return np.stack([(truth(x + h, gains) - truth(x - h, gains)) / 2e-6 for h in 1e-6 * np.eye(4)], axis=-1)


def measured(x, gains=(1, 1), seed=0, noise=NOISE):
    return truth(x, gains) + noise * np.random.default_rng([seed, len(x)]).normal(size=(len(x), 1))


def trained(polish=True, seed=0, rows=8000):
    model, x = new_model(polish), flight(seed, rows)
    model.learn(x, measured(x, seed=seed))
    return model


ENVELOPE = flight(99, 6000)[::20]


def control_error(model, gains=(1, 1)):
    """Over the envelope, as a share of the healthy effectiveness."""
    error = model.evaluate(ENVELOPE).jacobian[:, 0, 2:] - jacobian(ENVELOPE, gains)[:, 0, 2:]
    return np.sqrt(np.mean(error**2)) / 1.5


def dense(rank, cells):
    """The spec of one spline in all its inputs."""
    names = "abcdefg"[:rank]
    return {"inputs": {n: {"range": [0, 1], "cells": cells} for n in names}, "outputs": {"y": f"s({','.join(names)})"}}
