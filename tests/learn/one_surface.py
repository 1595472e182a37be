"""One surface whose effect grows with alpha, y = sin 2a + u (2 + a / 2), and ways to move it."""

import numpy as np

import loftline

POINTS = np.column_stack([np.linspace(-0.7, 0.7, 9), np.zeros(9)])


def new_model(formula="s(a) + u*s(a)", polish=True):
    inputs = {"a": {"range": [-1, 1]}, "u": {"range": [-1, 1], "control": True}}
    return loftline.Model({"inputs": inputs, "outputs": {"y": formula}, "learning": {"polish": polish}})


def flight(kind, seconds, rate=100, size=0.5):
    t = np.arange(int(seconds * rate)) / rate
    phase = t % 5
    u = {
        "sines": (np.sin(7 * t) + np.sin(2.9 * t + 1)) / 1.5,
        "slow": np.sin(1.7 * t),
        "square": np.sign(np.sin(3.1 * t)),
        "doublets": 1.0 * ((phase > 1) & (phase < 2)) - ((phase >= 2) & (phase < 3)),
        "random": np.random.default_rng(1).uniform(-1, 1, len(t)),
    }[kind]
    return np.column_stack([0.8 * np.sin(0.6 * t), size * u]), t


def measure(x, gain=1.0, noise=0.02):
    a, u = x.T
    return np.sin(2 * a) + gain * u * (2 + a / 2) + noise * np.random.default_rng(0).normal(size=len(x))


def gain_error(model, gain):
    """The error of dy/du at each point, as a share of its healthy size."""
    return np.abs(model.evaluate(POINTS).jacobian[:, 0, 1] / (2 + POINTS[:, 0] / 2) - gain)
