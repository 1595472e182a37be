"""A log's rows, limited to the band in which the inputs act: pooled from above, and whitened from below.

One linear filter acts on the measurement and on each basis function's time series, so it is exact for any spline.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from loftline.arrays import Floats
from loftline.logs.collinearity import standardised
from loftline.logs.spectra import transform
from loftline.spec import Spec

MOST_ROWS, LEAST_ROWS = 6000, 600  # after pooling: the search's time grows with them, and its power too
MOST_POINTS = 3  # at which a basis function is evaluated within one pooled row
SEGMENT_ROWS = 100  # of a longer log, runs of this many pooled rows are kept, spread over all of it
SPECTRUM_ROWS = 1 << 17  # at most, from which the band is found
SHORTEST_WINDOW, LONGEST_WINDOW = 16, 2048  # rows in one window of that spectrum
BAND_SHARE = 0.9  # of the explained power, weighted by frequency, that lies below the band's top
COHERENT = 0.7  # of the best coherence, for a frequency to count
ROWS_A_PERIOD = 2.5  # at the band's top, which a mean over each row passes at three quarters
BANDS, LEAST_COHERENCE = 32, 0.1  # spread evenly over the logarithm of frequency; with less in all, there is no band
NYQUIST = 0.5  # cycles a row
RCOND = 1e-10  # of the largest singular value: less is an input that repeats the others
BULK = (0.01, 0.99)  # quantiles of an input
OUTLIER_SPANS = 3.0  # a value this many times the bulk's width outside it is a logger's error
ORDER = 3  # of the noise model
WINSORISED = (0.005, 0.995)  # quantiles at which residuals are clipped, so that spikes do not shape that model
VARIANCE_ROWS = 25  # over which the noise's level is measured, since gusts come and go
# Quantiles: of the squared noise and of the inputs' effect, at which each is capped against spikes, and of the noise's
# level, below which a calm stretch gains no more weight.
NOISE_CAP, EFFECT_CAP, NOISE_FLOOR = 0.99, 0.98, 0.75
MANOEUVRE_ROWS = 9  # over which the inputs' effect is measured: a few periods at the band's top
# A row has half its weight where the inputs' effect has less than both EXCITED times the noise's power, and QUIET
# times the power above which LIVELY_SHARE of the effect's energy lies.
EXCITED, QUIET, LIVELY_SHARE = 6.0, 0.25, 0.6
COLOURED = 0.05  # of the residuals' variance: if their past explains this much, a controller can answer them
OUTLIER = 3.5  # standard deviations, beyond which a row is weighed down
LAG_S, UNTIMED_LAGS = 1.0, 8  # of the instruments' past, which explains the inputs' deliberate motion
ROWS_A_LAG = 20  # at least, for each lag of each instrument, or they would explain anything
LEAST_INSTRUMENTED = 0.1  # of an input's changes; the instruments say nothing about one that they move less
_TINY = 1e-30  # of a standardised variance


class Pooled(NamedTuple):
    points: Floats  # (inputs, rows, points a row)
    y: Floats
    size: int  # how many of the log's rows each stands for


@dataclass(frozen=True)
class Whitening:
    """e[k] = weights[k] * sum_i taps[i] r[k - i] is white, with one variance, if r is noise."""

    taps: Floats
    weights: Floats
    colour: float = 0.0  # 0 for residuals that were white already, and 1 for those that plainly were not

    @property
    def rows(self) -> float:
        """Kish's effective sample size."""
        return float(np.sum(self.weights**2) ** 2 / np.sum(self.weights**4))

    def __call__(self, columns: Floats) -> Floats:
        """Time runs along the last axis."""
        order, rows = len(self.taps) - 1, columns.shape[-1]
        result = columns[..., order:].copy()
        for lag in range(1, order + 1):
            result += self.taps[lag] * columns[..., order - lag : rows - lag]
        result *= self.weights
        return result


def pool(spec: Spec, x: Floats, y: Floats, named: tuple[int, ...]) -> Pooled:
    """`y` is one output."""
    low, high = np.quantile(x[:: -(-len(x) // SPECTRUM_ROWS), named], BULK, axis=0)
    margin = OUTLIER_SPANS * np.maximum(high - low, [spec.inputs[i].high - spec.inputs[i].low for i in named])
    sane = ((x[:, named] >= low - margin) & (x[:, named] <= high + margin)).all(axis=1)
    x, y = (x, y) if sane.all() else (x[sane], y[sane])
    size = max(min(round(1 / (ROWS_A_PERIOD * _band_top(x[:, named], y))), len(x) // LEAST_ROWS), 1)
    points = min(size, MOST_POINTS)
    size -= size % points
    starts = size * np.arange(len(x) // size)
    if len(starts) > MOST_ROWS:
        firsts = np.linspace(0, len(starts) - SEGMENT_ROWS, MOST_ROWS // SEGMENT_ROWS).astype(int)
        starts = starts[(firsts[:, None] + np.arange(SEGMENT_ROWS)).ravel()]
    rows = (starts[:, None] + np.arange(size)).reshape(len(starts), points, -1)
    return Pooled(np.array([column[rows].mean(axis=2) for column in x.T]), y[rows].mean(axis=(1, 2)), size)


def whitening_for(predicted: Floats, residuals: Floats) -> Whitening:
    """An autoregression of the residuals, and less weight where they are rough or the inputs are quiet.

    In a quiet stretch a controller only answers noise and gusts, so a regression finds the controller's slopes there
    and the aircraft's elsewhere. That would pass for a curve.
    """
    order = min(ORDER, len(residuals) // VARIANCE_ROWS)
    tamed = residuals.clip(*np.quantile(residuals, WINSORISED))
    past = np.lib.stride_tricks.sliding_window_view(tamed - tamed.mean(), order + 1)[:, ::-1]
    taps = np.r_[1.0, -np.linalg.lstsq(past[:, 1:], past[:, 0])[0]]
    signal, noise = Whitening(taps, np.ones(len(past)))(np.array([predicted, residuals]))
    squares = noise**2 + _TINY
    local = uniform_filter1d(np.minimum(squares, np.quantile(squares, NOISE_CAP)), VARIANCE_ROWS)
    variances = np.maximum(np.maximum(local, np.quantile(local, NOISE_FLOOR)), squares / OUTLIER**2)
    power = np.abs(uniform_filter1d((signal - uniform_filter1d(signal, VARIANCE_ROWS)) ** 2, MANOEUVRE_ROWS)) + _TINY
    ordered = np.sort(np.minimum(power, np.quantile(power, EFFECT_CAP)))
    lively = ordered[np.searchsorted(np.cumsum(ordered), (1 - LIVELY_SHARE) * ordered.sum())]
    weights = 1 / (1 + (min(EXCITED * squares.mean(), QUIET * lively) / power) ** 2) / np.sqrt(variances)
    colour = 1 - (noise.var() + _TINY) / (residuals.var() + _TINY) - order / len(residuals)
    return Whitening(taps, weights / weights.max(), float(np.clip(colour / COLOURED, 0, 1)))


def control_functions(spec: Spec, pooled: Pooled, named: tuple[int, ...], step: float) -> Floats:
    """What the instruments leave unexplained of each input that they move. Feedback's bias lies in that part."""
    x, rows = pooled.points.mean(axis=2), len(pooled.y)
    wanted = round(LAG_S / (step * pooled.size)) if step else UNTIMED_LAGS
    lags = min(wanted, rows // ROWS_A_LAG // max(len(spec.instruments), 1))
    past = [np.pad(x[index], (lag, 0), "edge")[:rows] for index in spec.instruments for lag in range(lags + 1)]
    if not past:
        return np.empty((0, rows))
    inputs, instruments = x[list(named)].T, np.transpose(past)
    changes = np.diff(inputs, axis=0)
    left = inputs - instruments @ np.linalg.lstsq(np.diff(instruments, axis=0), changes)[0]
    moved = np.diff(left, axis=0).var(axis=0) < (1 - LEAST_INSTRUMENTED) * changes.var(axis=0)
    return np.asarray(((left - left.mean(axis=0))[:, moved] / inputs.std(axis=0)[moved]).T)


def _band_top(x: Floats, y: Floats) -> float:
    """In cycles a row. Scattered samples fill the whole band."""
    length = min(2 * (len(x) // 16), LONGEST_WINDOW)
    if length < SHORTEST_WINDOW:
        return NYQUIST
    firsts = np.linspace(0, len(x) - length, min(len(x), SPECTRUM_ROWS) // length).astype(int)
    rows = (firsts[:, None] + np.arange(length)).ravel() if len(x) > SPECTRUM_ROWS else slice(None)
    x, y = standardised(x[rows]), standardised(y[rows])
    spectra = transform(np.vstack([x.T, x.T**2, y]), length)
    edges = np.unique(np.geomspace(2, length // 2 + 1, BANDS).round().astype(int))
    parts = (np.ascontiguousarray(spectra[:, :, a:b].swapaxes(0, 1)).view(np.float64) for a, b in pairwise(edges))
    grams = np.array([np.tensordot(part, part, ([1, 2], [1, 2])) for part in parts])
    # One line must serve all bands. Each band offers its own, since a fit to all would follow the slow misfit.
    lines = np.array([np.r_[np.linalg.lstsq(gram[:-1, :-1], gram[-1, :-1], RCOND)[0], -1] for gram in grams])
    totals = grams[:, -1, -1] + np.finfo(float).tiny
    coherences = np.maximum(1 - np.einsum("li,bij,lj->lb", lines, grams, lines) / totals, 0)
    coherence = coherences[(coherences.sum(axis=1) - coherences.diagonal()).argmax()]
    explained = coherence * totals * edges[1:]
    # Where little is explained, what seems to be is mostly the controller's answer to noise.
    explained = np.cumsum(explained * (coherence >= max(COHERENT * coherence.max(), LEAST_COHERENCE)))
    return float(edges[1 + np.argmax(explained >= BAND_SHARE * explained[-1])] / length) if explained[-1] else NYQUIST
