"""Periodic signals that share no frequency, and so are orthogonal, with phases chosen for a low peak."""

import math

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.errors import InputError

MOST_HARMONICS = 8  # for each signal: more would thin the power at each and tell no more
STARTS, ROUNDS = 8, 60  # of the search for phases
CLIP = 0.85  # of the peak, in each round of that search
POINTS_A_CYCLE = 64  # of the highest harmonic, which finds a peak to within 0.12 %
ROUNDING = 1e-9  # harmonics: one on the band's very edge is inside it


class Multisines:
    """`count` signals of peak 1, which take turns at the harmonics of 1 / `period` within `band`, in Hz."""

    def __init__(self, count: int, band: tuple[float, float], period: float, seed: int = 0) -> None:
        if not (0 < band[0] < band[1] < math.inf and 0 < period < math.inf):
            raise InputError(f"the band is {band} and the period {period}; give 0 < low < high in Hz, and seconds")
        first, last = math.ceil(band[0] * period - ROUNDING), math.floor(band[1] * period + ROUNDING)
        if (each := min((last - first + 1) // count, MOST_HARMONICS)) < 1:
            raise InputError(
                f"{band[0]:g} to {band[1]:g} Hz holds {last - first + 1} harmonics of a {period:g} s period, "
                f"and {count} controls each need one: widen the band or lengthen the period"
            )
        harmonics = np.linspace(first, last, each * count).round().astype(np.int64).reshape(each, count).T
        random = np.random.default_rng(seed)
        phases, peaks = zip(*(_low_peak(own, random) for own in harmonics), strict=True)
        self._frequencies, self._phases, self._peaks = math.tau * harmonics / period, np.array(phases), np.array(peaks)
        self.fastest: Floats = self._frequencies.sum(axis=1) / self._peaks  # a bound on each signal's rate, in 1/s

    def __call__(self, t: float) -> Floats:
        return np.asarray((np.cos(self._frequencies * t + self._phases).sum(axis=1) / self._peaks).clip(-1, 1))


def _low_peak(harmonics: Ints, random: np.random.Generator) -> tuple[Floats, float]:
    """Clip the peaks off, keep the phases of what is left, and repeat."""
    points = 1 << int(POINTS_A_CYCLE * harmonics[-1] - 1).bit_length()
    phases = random.uniform(0, math.tau, (STARTS, len(harmonics)))
    spectra = np.zeros((STARTS, points // 2 + 1), complex)
    best = phases[0], math.inf
    for _ in range(ROUNDS):
        spectra[:, harmonics] = points / 2 * np.exp(1j * phases)
        waves = np.fft.irfft(spectra)
        peaks = np.abs(waves).max(axis=1, keepdims=True)
        if peaks.min() < best[1]:
            best = phases[peaks.argmin()], float(peaks.min())
        phases = np.angle(np.fft.rfft(waves.clip(-CLIP * peaks, CLIP * peaks))[:, harmonics])
    return best
