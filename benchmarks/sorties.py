"""Closed-loop flights of JSBSim's F-16 and its true moment coefficients, for the accuracy benchmarks."""

from functools import cache

import numpy as np

from loftline_client.controllers import Indi
from loftline_client.demo.baselines import Answer
from loftline_client.demo.flight import fly
from loftline_client.simulator import F16, FLIGHT_STATE, STEP, SURFACES, Aircraft, WindTunnel, random_plan

__all__ = ["FLIGHT_STATE", "SPEC", "STEP", "SURFACES", "effectiveness", "measured", "sortie", "truth"]

_SHIPPED = F16.spec.to_mapping()

# The shipped spec with no conditioning and no prior: y holds the coefficients themselves.
SPEC = {
    "inputs": {entry["name"]: entry for entry in _SHIPPED["inputs"] if entry["name"] in FLIGHT_STATE},
    "outputs": {entry["name"]: entry["formula"] for entry in _SHIPPED["outputs"]},
}


class _NoModel:
    """Identifies nothing, so that the controller keeps its prior and the flight favours no estimator."""

    def step(self, x, y, t):
        none = np.zeros((3, len(x)))
        return Answer(x, np.zeros(3), none, none != 0, none + np.inf)

    def health(self):
        return None


def sortie(seed, seconds=600):
    """Noise-free rows of FLIGHT_STATE, one for each STEP: random manoeuvres with a multisine on each surface."""
    record = fly(Aircraft(F16, seed, noise=0), random_plan(F16, seed, seconds), _NoModel(), Indi(F16.spec))
    return np.ascontiguousarray(record.x[:, : len(FLIGHT_STATE)])


@cache
def _tunnel():
    return WindTunnel(F16)


def truth(x, gains=1.0):
    """Cl, Cm and Cn, when aileron, elevator and rudder act as if deflected by `gains` times their positions."""
    return _tunnel().coefficients(x, gains)


def measured(x):
    """`truth`, with white noise of a tenth of each coefficient's standard deviation."""
    y = truth(x)
    return y + 0.1 * y.std(axis=0) * np.random.default_rng(0).standard_normal(y.shape)


def effectiveness(x, gains=1.0):
    """The derivatives of `truth` by aileron, elevator and rudder, shaped (rows, 3, 3)."""
    return _tunnel().effectiveness(x, gains)
