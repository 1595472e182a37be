"""Derivatives and their honesty on late, biased and noisy sensors, under feedback, on three aircraft.

A controller that knows the true model flies, and each estimator rides along on the same readings.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.honesty import CALL, Ride, peer_error, print_scores, score
from benchmarks.options import is_quick
from loftline_client.controllers import Indi
from loftline_client.demo.baselines import LinearRls, TunnelModel
from loftline_client.demo.flight import fly, surface_excitation
from loftline_client.simulator import AIRFRAMES, LIGHT_TURBULENCE, REALISTIC, SURFACES, Aircraft, WindTunnel, sweep_plan

SECONDS, SCORED_FROM = 150, 60
AIRS = {"calm": 0, "turbulence": LIGHT_TURBULENCE}


def healthy_flight(airframe, turbulence, seed, seconds):
    aircraft = Aircraft(airframe, seed, turbulence=turbulence, sensors=REALISTIC)
    controller, excitation = Indi(airframe.instrumented_spec), surface_excitation(airframe, seed, floor=1)
    return fly(
        aircraft, sweep_plan(airframe, seed, seconds), TunnelModel(aircraft, 0), controller, excitation=excitation
    )


def on_own_axes(airframe, x, gyros, t, state):
    """A ride that is scored on Cl_da, Cm_de and Cn_dr."""
    true = WindTunnel(airframe).effectiveness(state[::CALL][t[::CALL] >= SCORED_FROM]).diagonal(0, 1, 2)
    return Ride(x, gyros, t, (np.arange(3), np.r_[SURFACES]), true)


def compare(airframe, turbulence, seed, seconds):
    flight, specs = healthy_flight(airframe, turbulence, seed, seconds), (airframe.spec, airframe.instrumented_spec)
    ride = on_own_axes(airframe, flight.x, flight.gyros, flight.t, flight.state)
    return peer_error(LinearRls(airframe.spec), ride, len(airframe.spec.inputs)), *(score(spec, ride) for spec in specs)


def main():
    seeds, seconds = (range(40, 41), 80) if is_quick(__doc__, "one short flight of each") else (range(40, 43), SECONDS)
    with threadpool_limits(1):
        print_scores(
            (f"{name.upper()}, {air}", [compare(airframe, turbulence, seed, seconds) for seed in seeds])
            for name, airframe in AIRFRAMES.items()
            for air, turbulence in AIRS.items()
        )


if __name__ == "__main__":
    main()
