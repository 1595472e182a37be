"""The closed-loop error of the RLS baseline at its defaults, and with each setting moved either way."""

from dataclasses import replace
from itertools import count, product

import numpy as np
from scipy.stats import gmean

from benchmarks.closed_loop import CONTROLLERS, FAULTS, Case, Result, run
from benchmarks.options import is_quick
from benchmarks.timing import print_table
from loftline_client.demo.baselines import RlsTuning
from loftline_client.simulator import LIGHT_TURBULENCE

AIRS = 0, LIGHT_TURBULENCE
FIRST_SEED = 100  # each case has its own, and `closed_loop` reports none of them
NEARBY = {
    "skew": (0.015, 0.03),
    "weighed": (not RlsTuning().weighed,),
    "cutoff_hz": (3.5, 7.0),
    "forgetting": (0.995, 0.9995),
    "alarm": (4.0, 6.0),
    "reset": (100.0, 1000.0),
}


def score(tuning, flights):
    results = Result(*np.transpose([run(case, "RLS", seed, tuning=tuning) for case, seed in flights]))
    return tuning, gmean(results.about_ideal), int(results.false_alarms.sum())


def main():
    cases = [Case("f16", *case) for case in product(AIRS, CONTROLLERS, FAULTS)]
    flights = list(zip(cases, count(FIRST_SEED)))
    tunings = [RlsTuning(), *(replace(RlsTuning(), **{key: value}) for key in NEARBY for value in NEARBY[key])]
    if is_quick(__doc__):
        flights, tunings = flights[:1], tunings[:1]
    rows = (score(tuning, flights) for tuning in tunings)
    print_table("RLS tuning", ("Setting", "Geometric mean error, deg/s", "False alarms"), rows)


if __name__ == "__main__":
    main()
