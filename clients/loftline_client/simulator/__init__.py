"""Aircraft on the JSBSim flight dynamics model, with the sensors, faults and pilot that a test flight needs."""

from loftline_client.simulator.aircraft import Aircraft, Reading
from loftline_client.simulator.airframes import AIRFRAMES, F15, F16, FLIGHT_STATE, STEP, SURFACES, Airframe
from loftline_client.simulator.pilot import wanted_rates
from loftline_client.simulator.plans import Plan, random_plan, sweep_plan
from loftline_client.simulator.wind_tunnel import WindTunnel

__all__ = [
    "AIRFRAMES",
    "F15",
    "F16",
    "FLIGHT_STATE",
    "STEP",
    "SURFACES",
    "Aircraft",
    "Airframe",
    "Plan",
    "Reading",
    "WindTunnel",
    "random_plan",
    "sweep_plan",
    "wanted_rates",
]
