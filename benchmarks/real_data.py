"""Online learning on a real Crazyflie flight and on NASA's T-2 damage tables.

The flight is from Eschmann et al. (arplaboratory/data-driven-system-identification, MIT).
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

import loftline
from benchmarks.errors import rms
from benchmarks.signals import wander
from benchmarks.t2 import T2_CASES, t2_moments, t2_tables
from benchmarks.timing import print_table
from loftline.conditioning import Conditioner

MOTORS = "m1", "m2", "m3", "m4"
CRAZYFLIE_SPEC = {
    "conditioning": {"cutoff_hz": 15},
    "inputs": {name: {"range": [0, 65535], "control": True, "lag": 0.07} for name in MOTORS},
    "outputs": {"gyro_x": {"formula": " + ".join(MOTORS), "differentiate": True}},
}
T2_SPEC = {
    "inputs": {
        "alpha": {"range": [-4, 16]},
        "beta": {"range": [-8, 8], "cells": 2},
        "aileron": {"range": [-20, 20], "cells": 2, "control": True},
        "elevator": {"range": [-20, 20], "cells": 2, "control": True},
    },
    "outputs": {"Cl": "s(alpha, beta) + s(alpha, aileron)", "Cm": "s(alpha, beta) + s(alpha, elevator) + aileron"},
}
ONSET = 12_000  # rows at 100 Hz, before the damage and again after it


class Damage(NamedTuple):
    false_alarms: int
    delay: float
    size: float  # root mean squares over the envelope, in standard deviations of the healthy outputs
    error_before: float
    error_after: float


def crazyflie_rows(folder):
    log = np.genfromtxt(Path(folder, "crazyflie_roll_pitch.csv"), delimiter=",", names=True)
    return np.column_stack([log[name] for name in MOTORS]), log["gyro_x"][:, None].copy(), log["t"].copy()


def learn_against_fit(folder, seconds):
    """Each motor's effect by `learn` less that by `fit`, in standard deviations, on stretches of this length."""
    x, y, t = crazyflie_rows(folder)
    stretches, gaps = (t - t[0]) // seconds, []
    for stretch in range(int(stretches[-1])):
        rows, learnt, fitted = stretches == stretch, loftline.Model(CRAZYFLIE_SPEC), loftline.Model(CRAZYFLIE_SPEC)
        learnt.learn(x[rows], y[rows], t[rows])
        fitted.fit(x[rows], y[rows], t[rows])
        hover = x[rows].mean(axis=0)
        gap = learnt.evaluate(hover).jacobian - fitted.evaluate(hover).jacobian
        gaps.append(np.abs(gap / learnt.assess(hover).jacobian_std))
    return np.ravel(gaps)


def crazyflie(folder):
    """Learn the first half; R² of roll acceleration on the second, the motors' gains, and the events."""
    model, rows = loftline.Model(CRAZYFLIE_SPEC), crazyflie_rows(folder)
    half = len(rows[0]) // 2
    model.learn(*(array[:half] for array in rows))
    x, y, _ = Conditioner(model.spec).process(*(array[half:] for array in rows))
    estimate = model.evaluate(x)
    return 1 - np.mean((estimate.value - y) ** 2) / y.var(), estimate.jacobian[0, 0], model.events


def t2_damage(folder, case, seed=0):
    tables = t2_tables(folder)
    rng, t = np.random.default_rng(seed), np.arange(2 * ONSET) / 100
    x = [6, 0, 0, 0] + wander(rng, t, (0.04, 0.08, 0.3, 0.3)) * [10, 8, 10, 10]
    healthy, damaged = t2_moments(tables, x), t2_moments(tables, x, case)
    y = np.r_[healthy[:ONSET], damaged[ONSET:]] + 0.1 * healthy.std(axis=0) * rng.normal(size=healthy.shape)

    def relative(error):
        return rms((error / healthy.std(axis=0)).ravel())

    model = loftline.Model(T2_SPEC)
    model.learn(x[:ONSET], y[:ONSET], t[:ONSET])
    false_alarms, before = len(model.events), relative(model.evaluate(x).value - healthy)
    model.learn(x[ONSET:], y[ONSET:], t[ONSET:])
    delay = min((event.t - t[ONSET] for event in model.events[false_alarms:]), default=np.inf)
    return Damage(false_alarms, delay, relative(damaged - healthy), before, relative(model.evaluate(x).value - damaged))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds them")
    folder = parser.parse_args().data
    r2, gains, events = crazyflie(folder)
    signs = " ".join("+" if gain > 0 else "-" for gain in gains)
    print_table("Crazyflie, roll", ["Held-out R²", "Motor signs", "Events"], [[r2, signs, len(events)]])
    gaps = {seconds: learn_against_fit(folder, seconds) for seconds in (2, 5, 15)}
    rows = [[seconds, len(gap), np.median(gap), gap.max()] for seconds, gap in gaps.items()]
    print_table(
        "`learn` less `fit`, in `learn`'s standard deviations", ["Seconds", "Derivatives", "Median", "Largest"], rows
    )
    rows = [[case, seed, *t2_damage(folder, case, seed)] for case in T2_CASES for seed in range(3)]
    print_table("T-2 damage", ["Case", "Seed", "False alarms", "Delay, s", "Size", "Error before", "Error after"], rows)


if __name__ == "__main__":
    main()
