"""Coverage after one F-16 sortie: does it tell another sortie from that sortie's column-shuffled copy, and how fast?"""

import argparse
from itertools import permutations
from time import perf_counter

import numpy as np
from scipy.stats import gaussian_kde, mannwhitneyu, multivariate_normal

from benchmarks.sorties import SPEC, sortie
from loftline import read_spec
from loftline.density import Coverage, warm_up

QUERIES = 1000
KERNEL_POINTS = 6000  # of the sortie, evenly spaced; neighbouring rows at 100 Hz add cost and nothing else


def covered(rows):
    coverage = Coverage(read_spec(SPEC))
    coverage.update(rows)
    return coverage.view()


def kernel_estimate(rows):
    estimate = gaussian_kde(thin(rows, KERNEL_POINTS).T)
    return lambda queries: estimate.evaluate(queries.T)


ESTIMATORS = {
    "Loftline": lambda rows: covered(rows).at,
    "One Gaussian": lambda rows: multivariate_normal(rows.mean(axis=0), np.cov(rows.T)).logpdf,
    "SciPy kernel estimate": kernel_estimate,
}


def thin(rows, count):
    return np.ascontiguousarray(rows[:: max(len(rows) // count, 1)])


def auc(real, shuffled):
    return mannwhitneyu(real, shuffled).statistic / (len(real) * len(shuffled))


def seconds_each(call, parts):
    seconds = []
    for part in parts:
        start = perf_counter()
        call(part)
        seconds.append(perf_counter() - start)
    return np.array(seconds)


def discrimination(flights):
    real = [thin(rows, QUERIES) for rows in flights]
    shuffled = [np.random.default_rng(0).permuted(rows, axis=0) for rows in real]
    pairs = list(permutations(range(len(flights)), 2))
    print(f"| Estimator | AUC, sortie 0 then 1 | Mean of {len(pairs)} pairs | Worst | µs a query | Times ours |")
    print("|---" * 6 + "|")
    fitted = {name: [fit(rows) for rows in flights] for name, fit in ESTIMATORS.items()}
    costs = {name: [] for name in fitted}
    for _ in range(3):
        for name, scores in fitted.items():
            costs[name].append(np.median(seconds_each(scores[0], np.r_[real[1], shuffled[1]][::5, None].copy())))
    for name, scores in fitted.items():
        aucs, cost = [auc(scores[a](real[b]), scores[a](shuffled[b])) for a, b in pairs], min(costs[name])
        print(
            f"| {name} | {aucs[0]:.3f} | {np.mean(aucs):.3f} | {min(aucs):.3f} | {cost * 1e6:.1f} "
            f"| {cost / min(costs['Loftline']):.1f} |"
        )

    at = fitted["Loftline"]
    print("\n| Coverage at | 1st percentile | Median | 90th percentile |\n|---|---|---|---|")
    for label, values in {
        "the sortie that was flown": [at[a](rows) for a, rows in enumerate(flights)],
        "another sortie": [at[a](real[b]) for a, b in pairs],
        "its shuffled copy": [at[a](shuffled[b]) for a, b in pairs],
    }.items():
        print(f"| {label} |", " | ".join(f"{q:.3f}" for q in np.quantile(values, [0.01, 0.5, 0.9])), "|")


def update_cost(rows):
    print("\n| Rows a call | µs a row, with a view after each call | Slowest call, ms |\n|---|---|---|")
    for size in (1, 10, 100):
        coverage = Coverage(read_spec(SPEC))
        parts = np.split(rows, range(size, len(rows), size))
        seconds = seconds_each(lambda part, coverage=coverage: (coverage.update(part), coverage.view()), parts)
        print(f"| {size} | {seconds.sum() / len(rows) * 1e6:.2f} | {seconds.max() * 1e3:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two short sorties, to check that it runs")
    quick = parser.parse_args().quick
    flights = [sortie(seed, 20 if quick else 600) for seed in range(2 if quick else 6)]
    warm_up()
    discrimination(flights)
    update_cost(flights[0])


if __name__ == "__main__":
    main()
