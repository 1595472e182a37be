"""Small simulated flights with planted gains and lags."""

import numpy as np
from scipy.signal import butter, lfilter, sosfilt

FINE_STEP = 1e-3


def smooth_noise(random, rows, hz, step, columns=1):
    noise = sosfilt(butter(4, hz, fs=1 / step, output="sos"), random.normal(size=(rows, columns)), axis=0)
    return noise / noise.std(axis=0)


def lagged(commands, lag, step):
    keep = np.exp(-step / lag) if lag else 0.0
    return lfilter([1 - keep], [1, -keep], commands, axis=0)


def roll(seed=0, hz=1.5, seconds=60):
    """Time, command and gyro at 200 Hz. The gain is 40 and the lag 50 ms; the command holds frequencies up to `hz`."""
    random, rows = np.random.default_rng(seed), round(seconds / FINE_STEP)
    command = 0.2 * smooth_noise(random, rows, hz, FINE_STEP)[:, 0]
    command -= lagged(command, 1.0, FINE_STEP)
    gyro = FINE_STEP * np.cumsum(40 * lagged(command, 0.05, FINE_STEP))
    return FINE_STEP * np.arange(0, rows, 5), command[::5], gyro[::5] + 0.003 * random.normal(size=rows // 5)


def hover(seed=0, seconds=60, step=0.01):
    """Time, four motor commands and the vertical force. Each gain is 5 and each lag 70 ms, and a climb has drag."""
    random, rows = np.random.default_rng(seed), round(seconds / step)
    commands = 0.1 * smooth_noise(random, rows, 1.5, step) + 0.015 * smooth_noise(random, rows, 3, step, 4)
    thrust = 5 * lagged(commands, 0.07, step).sum(axis=1)
    force = thrust - lagged(thrust, 1.2, step) + 0.3 * random.normal(size=rows)
    return step * np.arange(rows), 0.5 + commands, 9.8 + force


GAINS, DAMPING = np.array([30.0, 20.0, 8.0]), np.array([3.0, 2.0, 1.0])


def doublets(seed=0, noise=0.02, gust=0.0, seconds=60, step=0.01, fade=0.0):
    """Time, three commands and three gyros, under feedback from those gyros. Each lag is 60 ms.

    With `fade`, the first control loses that share of its slope at a deflection of 0.05.
    """
    random, t = np.random.default_rng(seed), step * np.arange(round(seconds / step))
    phase = (t[:, None] - [2, 7, 12]) % 15
    demand = 0.08 * ((phase < 0.7) * 2.0 - (phase < 1.4))
    errors, gusts = noise * random.normal(size=(len(t), 3)), gust * smooth_noise(random, len(t), 1, step, 3)
    commands, gyros = np.zeros((2, len(t), 3))
    rate, position, keep = np.zeros(3), np.zeros(3), np.exp(-step / 0.06)
    for k in range(1, len(t)):
        commands[k] = demand[k] - 6 / GAINS * gyros[k - 1]
        mean = commands[k] + (position - commands[k]) * (1 - keep) * 0.06 / step
        position = commands[k] + (position - commands[k]) * keep
        mean[0] -= fade * mean[0] ** 3 / (3 * 0.05**2)
        rate = (rate * (1 - DAMPING * step / 2) + step * (GAINS * mean + gusts[k])) / (1 + DAMPING * step / 2)
        gyros[k] = rate + errors[k]
    return t, commands, gyros
