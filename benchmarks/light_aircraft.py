"""A Cessna 182 flown by hand, with doublets, and logged at 50 Hz: the commands, and no surface's position.

Its gyros are late, and biased by about 1°/s. The spec says that the surfaces lag by 30 ms, and they lag by 50.
"""

from collections import deque
from dataclasses import replace
from itertools import product

import numpy as np
from msgspec.structs import replace as replace_fields
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from benchmarks.avionics import AIRS, on_own_axes
from benchmarks.honesty import NEVER, peer_error, print_scores, score
from benchmarks.options import is_quick
from loftline_client.demo.baselines import LinearRls, RlsTuning
from loftline_client.simulator import C182, REALISTIC, SURFACES, Aircraft, sweep_plan, wanted_rates
from loftline_client.simulator.aircraft import ACTUATOR_LAG

SECONDS, DECLARED_LAG = 240, 0.03
SENSORS = replace(REALISTIC, gyros=replace(REALISTIC.gyros, bias=1.0))
REACTION, HAND_LAG = 0.2, 0.08  # s
STICK_GAINS, TRIM_GAINS = np.array([0.25, -0.15, -0.3]), np.array([0.5, -0.5, -0.4])  # s and 1, from a rate's error
DOUBLET_PEAKS = np.radians([4, 3, 5])
HALF_WIDTHS, PAUSES = (0.4, 1.2), (2, 6)  # s
PEER_TUNINGS = [
    RlsTuning(cutoff_hz, forgetting, alarm=NEVER, skew=SENSORS.gyros.delay)
    for cutoff_hz, forgetting in product((1.5, 5.0), (0.999, 1.0))
]


def doublets(seed, t):
    """On each surface in turn. No two are alike, and a hand rounds their edges."""
    random, stick, start, turn = np.random.default_rng([seed, 2]), np.zeros((len(t), 3)), 0.0, 0
    while (start := start + random.uniform(*PAUSES)) < t[-1]:
        width, surface = random.uniform(*HALF_WIDTHS), turn % 3
        for side in random.permutation([-1, 1]):
            end = start + width * random.uniform(0.8, 1.2)
            stick[(start <= t) & (t < end), surface] = side * random.uniform(0.6, 1) * DOUBLET_PEAKS[surface]
            start = end
        turn += 1
    kept = np.exp(-C182.step / HAND_LAG)
    return lfilter([1 - kept], [1, -kept], stick, axis=0)


def flown_by_hand(turbulence, seed, seconds=SECONDS):
    """The pilot answers what they feel, late, and the doublets are the instruments."""
    aircraft, plan = Aircraft(C182, seed, turbulence=turbulence, sensors=SENSORS), sweep_plan(C182, seed, seconds)
    shakes = doublets(seed, np.arange(len(plan.speed)) * C182.step)
    felt = deque([np.zeros(3)], round(REACTION / C182.step))
    command, shake, trim = np.zeros((3, 3))
    rows = []
    for row, speed in enumerate(plan.speed):
        x, gyros, t = aircraft.read()
        x[SURFACES] = command
        rows.append((np.r_[x, shake], gyros, t, aircraft.state))
        felt.append(wanted_rates(aircraft, plan, row) - aircraft.rates)
        trim, shake = trim + C182.step * TRIM_GAINS * felt[0], shakes[row]
        aircraft.step(command := trim + STICK_GAINS * felt[0] + shake, speed)
    return on_own_axes(C182, *map(np.array, zip(*rows, strict=True)))


def with_lag(spec, lag):
    return replace(spec, inputs=tuple(replace_fields(one, lag=lag) if one.control else one for one in spec.inputs))


def compare(turbulence, seed, seconds):
    """The peer is told the true lag and delay, and gets the best of its tunings on each flight."""
    ride, told = flown_by_hand(turbulence, seed, seconds), with_lag(C182.spec, ACTUATOR_LAG)
    peer = min(peer_error(LinearRls(told, tuning), ride, len(told.inputs)) for tuning in PEER_TUNINGS)
    return peer, *(score(with_lag(spec, DECLARED_LAG), ride) for spec in (C182.spec, C182.instrumented_spec))


def main():
    seeds, seconds = (range(40, 41), 80) if is_quick(__doc__, "one short flight of each") else (range(40, 45), SECONDS)
    with threadpool_limits(1):
        print_scores((air, [compare(level, seed, seconds) for seed in seeds]) for air, level in AIRS.items())


if __name__ == "__main__":
    main()
