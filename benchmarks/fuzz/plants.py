"""Sound specs and samples, for the cases to start from."""

import numpy as np

INPUTS = {
    "a": {"range": [-1.0, 1.0], "cells": 2},
    "b": {"knots": [-1.0, 0.2, 1.0], "degree": 2, "continuity": 0},
    "u": {"range": [-1.0, 1.0], "control": True, "neutral": 0.0},
}
PLAIN = {"inputs": INPUTS, "outputs": {"y": "s(a, b) + u*s(a)", "z": "a + u"}}
UNPOLISHED = PLAIN | {"learning": {"polish": False}}
FILTERED = {
    "conditioning": {"cutoff_hz": 20.0},
    "inputs": INPUTS | {"u": INPUTS["u"] | {"lag": 0.02, "delay": 0.015, "limits": [-0.9, 0.9]}},
    "outputs": {"y": {"formula": "s(a, u)", "nominal": {"u": 1.0}}, "z": {"formula": "b + u", "differentiate": True}},
}
HIGH_PASSED = {"conditioning": {"cutoff_hz": 30.0, "highpass_hz": 5.0}, "inputs": INPUTS, "outputs": {"y": "a + u"}}
RIGID = {
    "rigid_body": {
        "outputs": ["l", "m", "n"],
        "inertia": [[1.0, 0.0, 0.1], [0.0, 2.0, 0.0], [0.1, 0.0, 3.0]],
        "area": 1.0,
        "span": 2.0,
        "chord": 0.5,
        "dynamic_pressure": "q",
    },
    "inputs": INPUTS | {"q": {"range": [1.0, 100.0]}},
    "outputs": {"l": "s(a) + u", "m": "b", "n": "a*u"},
}
SPECS = PLAIN, UNPOLISHED, FILTERED, HIGH_PASSED, RIGID
EXERCISE_ROWS = 240  # enough for a periodic update, which takes 100, and then for a change to be found


def ranges(spec):
    """The ends of each input's range, in a spec as the server returns it."""
    return np.array([entry.get("range") or entry["knots"][:: len(entry["knots"]) - 1] for entry in spec["inputs"]]).T


def flight(spec, first, count, reversal):
    """Rows for any spec, a little beyond its ranges, in which every effect reverses at the row `reversal`."""
    row, (low, high) = np.arange(first, first + count), ranges(spec)
    unit = 1.05 * np.sin(np.outer(row, 0.07 + 0.053 * np.arange(len(low))))
    y = np.where(row < reversal, 1, -1) * unit.sum(1) + 0.01 * np.sin(row * row)
    x = (low + high) / 2 + unit * (high - low) / 2
    return {"x": x, "y": np.tile(y[:, None], len(spec["outputs"])), "t": 0.01 * row}


def exercise(target, name, first=0):
    """Learn through a reversal, and ask every kind of question. Returns the points."""
    spec = target.read("GET", f"{name}/spec")
    rows = flight(spec, first, EXERCISE_ROWS, first + 2 * EXERCISE_ROWS // 3)
    target.ask("POST", f"{name}/samples?wait=true", rows, 200)
    target.ask("POST", f"{name}/evaluate", {"x": rows["x"][::20]})  # a file that lies may overflow, which is 422
    target.ask("GET", f"{name}/coverage?first=a&second=u&resolution=4")
    target.ask("GET", f"{name}/frontier?count=2", expect=200)
    target.ask("GET", f"{name}/events", expect=200)
    return rows["x"][::20]
