"""Control derivatives against the truth of JSBSim's F-16, beside linear RLS and RLS over the same splines.

Samples come ten at a time at 100 Hz, with white noise of a tenth of each output's standard deviation. Every
estimator answers before it sees them. An error is the RMS error of Cl_da, Cm_de or Cn_dr over its healthy RMS.
"""

from functools import cache

import numpy as np
from scipy.stats import gmean

import loftline
from benchmarks import sorties
from benchmarks.errors import rms
from benchmarks.options import is_quick
from benchmarks.rls import linear_rls, spline_rls
from benchmarks.sorties import SPEC, STEP, SURFACES, effectiveness, truth
from benchmarks.timing import print_table

ESTIMATORS = {
    "Loftline": lambda: loftline.Model(SPEC),
    "Loftline, no polish": lambda: loftline.Model(SPEC | {"learning": {"polish": False}}),
    "Spline RLS": lambda: spline_rls(SPEC),
    "Linear RLS": lambda: linear_rls(SPEC),
}
FAULTS = [(-1, 0.3, 1), (1, 1, -1), (0.5, 1, 0), (0, 0.6, 1), (1, -1, 0.4)]  # gains, one set for each seed in turn
CALL, SECOND = 10, 100  # rows


@cache
def flown(seed):
    x = sorties.sortie(seed)
    clean = truth(x)
    return x, clean, 0.1 * clean.std(axis=0) * np.random.default_rng(seed).standard_normal(clean.shape)


@cache
def healthy(seed):
    return effectiveness(flown(seed)[0][::CALL])


def own_axes(matrices):
    return np.einsum("kii->ki", matrices)


def matrices(estimator, x):
    return estimator.evaluate(x).jacobian[:, :, SURFACES]


def fly(estimator, x, y, first_row=0):
    """The values and effectiveness served at the first row of each call."""
    served = []
    for row in range(0, len(x), CALL):
        served.append(estimator.evaluate(x[row]))
        estimator.learn(x[row : row + CALL], y[row : row + CALL], (first_row + row + np.arange(CALL)) * STEP)
    return np.array([e.value for e in served]), np.array([e.jacobian[:, SURFACES] for e in served])


def learn(estimator, seed):
    """From nothing: in flight after 10 s, then frozen on another sortie."""
    (x, clean, noise), true, skipped = flown(seed), healthy(seed), 10 * SECOND // CALL
    values, served = fly(estimator, x, clean + noise)
    errors = rms((served - true)[skipped:]) / rms(own_axes(true))[:, None]
    later = healthy(seed + 1)
    frozen = rms(own_axes(matrices(estimator, flown(seed + 1)[0][::CALL]) - later)) / rms(own_axes(later))
    return {
        "In flight": gmean(errors.diagonal()),
        "Next sortie": gmean(frozen),
        "Worst axis": max(*errors.diagonal(), *frozen),
        "With cross terms": gmean(np.linalg.norm(errors, axis=1)),
        "Value": gmean(rms((values - clean[::CALL])[skipped:]) / clean.std(axis=0)),
    }


def fault(estimator, seed):
    """Surfaces fail at 400 s, and the recorded inputs go on."""
    (x, clean, noise), gains, onset, ten = flown(seed), FAULTS[seed % len(FAULTS)], 400 * SECOND, 410 * SECOND
    y = np.r_[clean[:onset], truth(x[onset:], gains)] + noise
    true, size = effectiveness(x[::CALL], gains), rms(own_axes(healthy(seed)[: onset // CALL]))
    fly(estimator, x[:onset], y[:onset])
    early = fly(estimator, x[onset:ten], y[onset:ten], onset)[1] - true[onset // CALL : ten // CALL]
    envelope = matrices(estimator, x[:onset:CALL]) - true[: onset // CALL]
    late = fly(estimator, x[ten:], y[ten:], ten)[1] - true[ten // CALL :]
    errors = [rms(own_axes(error)) / size for error in (early[SECOND // CALL :], late, envelope)]
    names = "1 to 10 s", "After 10 s", "Whole envelope at 10 s"
    return dict(zip(names, gmean(errors, axis=1), strict=True)) | {"Worst axis": np.max(errors)}


def cruise(estimator, seed):
    """300 s of manoeuvres, 600 s in which the surfaces only answer sensor noise, then a fault. Worst axis."""
    x, clean, noise = (array[: 300 * SECOND] for array in flown(seed))
    true, gains = healthy(seed)[: len(x) // CALL], FAULTS[seed % len(FAULTS)]
    fly(estimator, x, clean + noise)
    before, size = matrices(estimator, x[::CALL]), rms(own_axes(true))
    trim = np.argmin(np.linalg.norm((x - np.median(x, axis=0)) / x.std(axis=0), axis=1)[: -10 * SECOND])
    jitter = np.random.default_rng([seed, 1]).standard_normal((600 * SECOND, 3))
    level = np.repeat(x[trim][None], len(jitter), axis=0)
    level[:, SURFACES] += 0.002 * jitter
    served = fly(estimator, level, truth(level) - noise.std(axis=0) * jitter, len(x))[1]
    after, onward = matrices(estimator, x[::CALL]), x[trim : trim + 10 * SECOND]
    woken = fly(estimator, onward, truth(onward, gains) + noise[: len(onward)], len(x) + len(level))[1]
    errors = {
        "Drift here": np.abs(own_axes(served - served[0])).max(axis=0),
        "Drift elsewhere": rms(own_axes(after - before)),
        "Error after": rms(own_axes(after - true)),
        "Next fault": rms(own_axes(woken - effectiveness(onward[::CALL], gains))[SECOND // CALL :]),
    }
    return {name: (error / size).max() for name, error in errors.items()}


def main():
    seeds = range(1 if is_quick(__doc__, "one seed instead of five") else 5)
    for case in (learn, fault, cruise):
        rows = []
        for name, build in ESTIMATORS.items():
            scores = [case(build(), seed) for seed in seeds]
            by_seed = np.array([list(score.values()) for score in scores]).T
            rows.append([name, *(f"{np.median(figures):.3f} ({figures.max():.3f})" for figures in by_seed)])
        print_table(f"{case.__doc__} Median (largest) of {len(seeds)} seeds", ["Estimator", *scores[0]], rows)


if __name__ == "__main__":
    main()
