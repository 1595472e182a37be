"""Coverage after one F-16 sortie: does it tell another sortie from that sortie's column-shuffled copy, and how fast?"""

from itertools import permutations
from time import perf_counter

import numpy as np
from scipy.stats import gaussian_kde, mannwhitneyu, multivariate_normal

from benchmarks.options import is_quick
from benchmarks.sorties import SPEC, sortie
from benchmarks.timing import print_table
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
    fitted = {name: [fit(rows) for rows in flights] for name, fit in ESTIMATORS.items()}
    costs = {name: [] for name in fitted}
    for _ in range(3):
        for name, scores in fitted.items():
            costs[name].append(np.median(seconds_each(scores[0], np.r_[real[1], shuffled[1]][::5, None].copy())))
    rows = []
    for name, scores in fitted.items():
        aucs, cost = [auc(scores[a](real[b]), scores[a](shuffled[b])) for a, b in pairs], min(costs[name])
        rows.append((name, *decimals(aucs[0], np.mean(aucs), min(aucs)), 1e6 * cost, cost / min(costs["Loftline"])))
    header = "Estimator", "Sortie 0, then 1", "Mean", "Worst", "µs a query", "Times ours"
    print_table(f"AUC over {len(pairs)} pairs", header, rows)

    at = fitted["Loftline"]
    places = {
        "the sortie that was flown": [at[a](rows) for a, rows in enumerate(flights)],
        "another sortie": [at[a](real[b]) for a, b in pairs],
        "its shuffled copy": [at[a](shuffled[b]) for a, b in pairs],
    }
    rows = ((place, *decimals(*np.quantile(values, [0.01, 0.5, 0.9]))) for place, values in places.items())
    print_table("Coverage", ("Coverage at", "1st percentile", "Median", "90th percentile"), rows)


def decimals(*shares):
    return (f"{share:.3f}" for share in shares)


def update_cost(rows, size):
    coverage = Coverage(read_spec(SPEC))
    parts = np.split(rows, range(size, len(rows), size))
    seconds = seconds_each(lambda part: (coverage.update(part), coverage.view()), parts)
    return size, 1e6 * seconds.sum() / len(rows), 1e3 * seconds.max()


def main():
    quick = is_quick(__doc__, "two short sorties, to check that it runs")
    flights = [sortie(seed, 20 if quick else 600) for seed in range(2 if quick else 6)]
    warm_up()
    discrimination(flights)
    costs = (update_cost(flights[0], size) for size in (1, 10, 100))
    print_table("Updates, with a view after each call", ("Rows a call", "µs a row", "Slowest call, ms"), costs)


if __name__ == "__main__":
    main()
