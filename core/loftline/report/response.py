"""Frequency responses from each control to each output, measured and modelled.

With S the cross-spectra once the other controls' effects are removed, H = S_uy / S_uu, and the partial coherence is
|S_uy|^2 / (S_uu S_yy). The model's response is the same estimate with its prediction in place of y.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.logs.clock import usual_step
from loftline.logs.spectra import transform
from loftline.report.runs import Run
from loftline.spec import Spec

WINDOW_S, WINDOWS_A_LOG, SHORTEST_WINDOW = 12.0, 8, 16  # a window holds a slow mode, and a log several windows
BANDS_A_DECADE = 12
LEAST_SPARE_AVERAGES = 8  # beyond one for each control; with fewer, coherence is high by chance
TOP_CUTOFFS = 1.5  # beyond this the filter has left nothing
TOP_SHARE = 0.8  # of the Nyquist frequency; nearer to it, aliases count for too much
RUN_QUANTILE = 0.75  # of the runs' lengths, which bounds a window, so that one long run does not shut out the rest
LEAST_POWER = 1e-5  # of a control's strongest band: it was not excited where it has less
MOST_SHOWN = 8  # controls for each output, of which the most coherent are shown
RCOND = 1e-8  # of the largest singular value: less is a control that repeats the others


class Response(NamedTuple):
    input: str
    hz: Floats
    measured: np.ndarray
    modelled: np.ndarray
    coherence: Floats


def find_responses(spec: Spec, runs: list[Run], output: int) -> list[Response]:
    """From the commands as logged, so that an actuator's lag shows in the phase."""
    inputs = [index for index in spec.slopes[output] if index in spec.controls] or list(spec.slopes[output])
    if not runs:
        return []
    step, sizes = usual_step(runs[0].t), [len(run.t) for run in runs]
    length = 2 * (int(min(WINDOW_S / step, sum(sizes) / WINDOWS_A_LOG, np.quantile(sizes, RUN_QUANTILE))) // 2)
    if length < SHORTEST_WINDOW:
        return []
    tables = (np.vstack([run.commands[:, inputs].T, run.y[:, output], run.predicted[:, output]]) for run in runs)
    spectra = np.concatenate([transform(table, length) for table in tables if table.shape[1] >= length])
    hz = np.arange(length // 2 + 1, dtype=np.float64) / (length * step)
    bands = list(_bands(hz, spec, -(-(len(inputs) + LEAST_SPARE_AVERAGES) // len(spectra))))
    if not bands:
        return []
    parts = (spectra[:, :, band].swapaxes(0, 1).reshape(spectra.shape[1], -1) for band in bands)
    cross, middles = np.array([part.conj() @ part.T / part.shape[1] for part in parts]), [hz[b].mean() for b in bands]
    found = []
    for place, index in enumerate(inputs):
        own = _given_the_rest(cross, [place, -2, -1], [other for other in range(len(inputs)) if other != place])
        power = own[:, 0, 0].real
        excited = (power > LEAST_POWER * cross[:, place, place].real.max()) & (own[:, 1, 1].real > 0)
        if excited.sum() > 1:
            own, power = own[excited], power[excited]
            coherence = np.abs(own[:, 0, 1]) ** 2 / (power * own[:, 1, 1].real)
            gains = own[:, 0, 1] / power, own[:, 0, 2] / power
            found.append(Response(spec.input_names[index], np.array(middles)[excited], *gains, coherence.clip(0, 1)))
    shown = sorted(found, key=lambda one: -one.coherence.mean())[:MOST_SHOWN]
    return sorted(shown, key=lambda one: spec.input_names.index(one.input))


def _bands(hz: Floats, spec: Spec, least_bins: int) -> Iterator[slice]:
    """Even on a logarithmic axis, as far as the bins allow. A constant leaks into the first two."""
    top = np.searchsorted(hz, min(TOP_SHARE * hz[-1], TOP_CUTOFFS * (spec.conditioning.cutoff_hz or np.inf)))
    start = 2
    while (end := max(start + least_bins, round(start * 10 ** (1 / BANDS_A_DECADE)))) <= top:
        yield slice(start, end)
        start = end


def _given_the_rest(cross: np.ndarray, kept: list[int], rest: list[int]) -> np.ndarray:
    own = cross[:, kept][:, :, kept]
    if not rest:
        return own
    sizes = np.sqrt(cross[:, rest, rest].real) + np.finfo(float).tiny ** 0.25
    mixed, others = cross[:, rest][:, :, kept] / sizes[:, :, None], cross[:, rest][:, :, rest]
    inverse = np.linalg.pinv(others / sizes[:, :, None] / sizes[:, None, :], RCOND, hermitian=True)
    return np.asarray(own - mixed.conj().swapaxes(1, 2) @ inverse @ mixed)
