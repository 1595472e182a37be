"""A rolling aircraft, p' = 25 da - 3 p, whose truth is solved on a grid ten times finer than its rows."""

import numpy as np
from scipy.signal import butter, lfilter

import loftline

GAIN, DAMPING, FINE = 25.0, 3.0, 10


def spec(cutoff_hz=10, **actuator):
    return {
        "conditioning": {"cutoff_hz": cutoff_hz},
        "inputs": {"p": {"range": [-8, 8]}, "da": {"range": [-1, 1], "control": True, **actuator}},
        "outputs": {"p_dot": {"formula": "p + da", "differentiate": True}},
    }


def flight(seed, seconds=20.0, rate=200, lag=0.0, rate_limit=np.inf, size=0.2, steps=False):
    """Rows of (p, command), the gyro, and time. With no actuator, the command is the position."""
    rng, rows, fine = np.random.default_rng(seed), round(seconds * rate), 1 / (rate * FINE)
    motion = lfilter(*butter(2, 5 * fine), rng.normal(size=rows * FINE))
    position = size * (np.sign(motion) if steps else motion / motion.std())
    command = position[FINE - 1 :: FINE].copy()
    if lag or rate_limit < np.inf:
        now, share, most = 0.0, -np.expm1(-fine / lag) if lag else 1.0, rate_limit * fine
        for k, wanted in enumerate(np.repeat(command, FINE).tolist()):
            position[k] = now = now + min(max(share * (wanted - now), -most), most)
    kept = np.exp(-DAMPING * fine)
    p = lfilter([1 - kept], [1, -kept], GAIN / DAMPING * position)[FINE - 1 :: FINE] + 0.004 * rng.normal(size=rows)
    return np.c_[p, command], p[:, None], np.arange(rows) / rate


def learnt(source, x, y, t):
    model = loftline.Model(source)
    model.learn(x, y, t)
    return model


def error(model):
    return abs(model.evaluate([0, 0]).jacobian[0, 1] / GAIN - 1)


def identified(model):
    return model.assess([0, 0]).identified[0, 1]
