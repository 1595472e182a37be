"""`allocate` against SciPy's bounded least squares, in CPU time and in the weighted demand that each meets."""

from time import process_time

import numpy as np
from scipy.optimize import lsq_linear

from benchmarks.options import is_quick
from benchmarks.timing import print_table
from loftline_client.controllers import allocate


def scipy_allocate(matrix, demand, lower, upper, weights):
    return lsq_linear(weights[:, None] * matrix, weights * demand, (lower, upper), "bvls").x


def compare(axes, controls, count):
    """Demands are what random controls of up to three times the travel would give, so most saturate something."""
    random, problems, seconds = np.random.default_rng(0), [], np.zeros((5, 2))
    for matrix in random.normal(size=(count, axes, controls)):
        bounds = -random.uniform(0.5, 1, controls), random.uniform(0.5, 1, controls)
        problems.append((matrix, matrix @ random.uniform(-3, 3, controls), *bounds, random.uniform(1, 10, axes)))
    for turn in seconds:
        for column, solver in enumerate((allocate, scipy_allocate)):
            start = process_time()
            for problem in problems:
                solver(*problem)
            turn[column] = process_time() - start
    ours, theirs = np.median(seconds, axis=0) / count * 1e6
    gap = max(np.abs(problem[0] @ (allocate(*problem) - scipy_allocate(*problem))).max() for problem in problems)
    return axes, controls, ours, theirs, ours / theirs, gap


if __name__ == "__main__":
    count = 10 if is_quick(__doc__) else 300
    header = "Axes", "Controls", "allocate, µs", "SciPy, µs", "Ratio", "Largest difference in an axis"
    print_table("Allocation", header, (compare(*size, count) for size in ((3, 3), (4, 6), (6, 12), (6, 32))))
