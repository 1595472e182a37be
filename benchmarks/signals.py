"""Inputs for plants that are tables or formulas, and so have no flight of their own."""

import numpy as np

SINES = 6  # in each input


def wander(rng, t, lowest_hertz):
    """Smooth motion within ±1, with a column for each of `lowest_hertz`. Its sines reach six times as high."""
    hertz = rng.uniform(1, 6, (len(lowest_hertz), SINES)) * np.array(lowest_hertz)[:, None]
    return np.tanh(np.sin(2 * np.pi * (t[:, None, None] * hertz + rng.random(hertz.shape))).sum(axis=2) / 2)
