"""Signals cut into cells of time and frequency: overlapping windows, each split into octaves."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import next_fast_len, rfft

from loftline.arrays import Floats

FEWEST_WINDOWS, MOST_WINDOWS = 16, 64  # enough for a standard error, and few enough to be quick


def window_length(rows: int, step: float, seconds: float) -> int:
    """Rows in a window that lasts about so long, if the log has room for that."""
    wanted = np.clip(seconds / (step or 1), 2 * rows / (MOST_WINDOWS + 1), 2 * rows / (FEWEST_WINDOWS + 1))
    return int(max(2 * next_fast_len(int(wanted / 2) or 1, real=True), 4))


def transform(signals: Floats, length: int) -> np.ndarray:
    """From (signals, rows) to (windows, signals, frequencies), under Hann windows that overlap by half."""
    windows = sliding_window_view(signals, length, axis=1)[:, :: length // 2]
    taper = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    return np.asarray(rfft(windows.swapaxes(0, 1) * taper))


def octaves(frequencies: int) -> list[slice]:
    """The first holds what a constant leaks into."""
    edges = [0, *(2**k for k in range(1, (frequencies - 1).bit_length()) if 2**k < frequencies - 1), frequencies]
    return [slice(*pair) for pair in pairwise(edges)]


def cell_grams(signals: Floats, length: int) -> Floats:
    """Each cell's mean products of the signals, shaped (windows, octaves, signals, signals).

    Every signal gets the same linear treatment, so a linear relation among them holds in every cell.
    """
    spectra = transform(signals, length)
    parts = (np.ascontiguousarray(spectra[:, :, band]).view(np.float64) for band in octaves(spectra.shape[2]))
    return np.stack([np.asarray(part @ part.swapaxes(1, 2) / (part.shape[2] * length)) for part in parts], axis=1)
