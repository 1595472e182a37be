"""`select` against a hand-written spec and against stepwise polynomial regression.

With DATA, the folder of public files that docs/logs.md lists, it also flies NASA's T-2 tables through the stall.
"""

import argparse
import time
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np

import loftline
from benchmarks import sorties
from benchmarks.errors import rms
from benchmarks.signals import wander
from benchmarks.t2 import t2_moments, t2_tables
from benchmarks.timing import print_table

SEEDS = (10, 12, 14)  # the search was tuned on others
NUDGE = 1e-5  # of a range
F_IN, F_OUT = 20.0, 19.0  # SIDPAC's cut-off for entry, and just under it so that no term cycles
DEGREES = (2, 3, 4, 5)
T2_INPUTS = {
    "alpha": {"range": [-4, 40]},
    "beta": {"range": [-12, 12]},
    "aileron": {"range": [-20, 20], "control": True},
    "elevator": {"range": [-20, 20], "control": True},
}


class Stepwise:
    """Efroymson's forward selection and backward elimination by partial F, over every monomial up to a degree."""

    def __init__(self, x, y, degree):
        self._centre, self._scale = x.mean(axis=0), x.std(axis=0)
        inputs = range(x.shape[1])
        self._powers = [p for d in range(degree + 1) for p in combinations_with_replacement(inputs, d)]
        gram = 0
        for rows in np.array_split(np.arange(len(x)), -(-len(x) // 5000)):
            table = np.vstack([self._monomials(x[rows], self._powers), y[rows].T])
            gram = gram + table @ table.T
        self._models = [self._choose(gram, len(self._powers) + k, len(x)) for k in range(y.shape[1])]

    def __call__(self, x):
        return np.column_stack([c @ self._monomials(x, [self._powers[k] for k in kept]) for kept, c in self._models])

    def _monomials(self, x, powers):
        z = ((x - self._centre) / self._scale).T
        return np.array([z[list(factors)].prod(axis=0) for factors in powers])

    def _choose(self, gram, output, rows):
        pool, kept = len(self._powers), [0]
        for _ in range(4 * pool):
            inverse, cross = np.linalg.inv(gram[np.ix_(kept, kept)]), gram[kept, :pool]
            coefficients = inverse @ gram[kept, output]
            noise = (gram[output, output] - coefficients @ gram[kept, output]) / (rows - len(kept))
            leaving = np.r_[np.inf, (coefficients**2 / inverse.diagonal())[1:]] / noise
            sizes = gram.diagonal()[:pool] - (cross * (inverse @ cross)).sum(axis=0)
            sizes[sizes < 1e-8 * gram.diagonal()[:pool]] = np.inf
            entering = (gram[:pool, output] - coefficients @ cross) ** 2 / sizes / noise
            if leaving.min() < F_OUT:
                del kept[leaving.argmin()]
            elif entering.max() > F_IN:
                kept.append(int(entering.argmax()))
            else:
                break
        return kept, np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, output])


def fitted(spec, x, y, t):
    model = loftline.Model(spec)
    model.fit(x, y, t)
    return lambda points: model.evaluate(points).value


def derivatives(function, x, controls):
    """Each output by its own control."""
    nudges = NUDGE * np.ptp(x, axis=0) * np.eye(x.shape[1])[controls]
    slopes = [(function(x + step) - function(x - step))[:, k] / (2 * step.sum()) for k, step in enumerate(nudges)]
    return np.column_stack(slopes)


def compare(inputs, hand_written, truth, x, later, controls, seed):
    """Errors on the next sortie: of the derivatives, and then of the values. Stepwise gets its best degree."""
    clean, t = truth(x), np.arange(len(x)) / 100
    y = clean + 0.1 * clean.std(axis=0) * np.random.default_rng(seed).normal(size=clean.shape)
    slopes, values = derivatives(truth, later, controls), truth(later)

    def errors(function):
        parts = rms(derivatives(function, later, controls) - slopes) / rms(slopes)
        return np.exp(np.log([parts, rms(function(later) - values) / values.std(axis=0)]).mean(axis=1))

    began = time.process_time()
    chosen = loftline.select({"inputs": inputs, "outputs": dict.fromkeys(hand_written, " + ".join(inputs))}, x, y, t)
    seconds = time.process_time() - began
    ours, hand = (errors(fitted(spec, x, y, t)) for spec in (chosen, {"inputs": inputs, "outputs": hand_written}))
    stepwise = np.min([errors(Stepwise(x, y, degree)) for degree in DEGREES], axis=0)
    return [seed, seconds, ours[0], hand[0], stepwise[0], ours[1], hand[1], stepwise[1]]


def f16(seed):
    x, later = sorties.sortie(seed), sorties.sortie(seed + 1)[::20]
    return compare(sorties.SPEC["inputs"], sorties.SPEC["outputs"], sorties.truth, x, later, [6, 7, 8], seed)


def t2_stall(tables, seed):
    """Five minutes in which alpha wanders through the stall, with sums of sines on the surfaces."""

    def flight(random):
        return [16, 0, 0, 0] + wander(random, np.arange(30_000) / 100, (0.02, 0.06, 0.3, 0.3)) * [20, 10, 15, 15]

    random = np.random.default_rng(seed)
    hand_written = {"Cl": "s(alpha, beta, cells=(11, 4)) + s(alpha, aileron, cells=(11, 2))"}
    hand_written["Cm"] = "s(alpha, beta, cells=(11, 4)) + s(alpha, elevator, cells=(11, 2)) + aileron"
    x, later = flight(random), flight(random)[::10]
    return compare(T2_INPUTS, hand_written, lambda points: t2_moments(tables, points), x, later, [2, 3], seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    header = ["Seed", "CPU s", "Derivatives: select", "by hand", "stepwise", "Values: select", "by hand", "stepwise"]
    if options.data:
        tables = t2_tables(options.data)
        print_table("T-2 through the stall", header, (t2_stall(tables, seed) for seed in options.seeds))
    print_table("F-16", header, map(f16, options.seeds))


if __name__ == "__main__":
    main()
