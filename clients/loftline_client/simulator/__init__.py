"""Aircraft on the JSBSim flight dynamics model, with the sensors, faults and pilot that a test flight needs."""

from loftline_client.simulator.aircraft import LIGHT_TURBULENCE, Aircraft, Reading
from loftline_client.simulator.airframes import AIRFRAMES, C182, F15, F16, FLIGHT_STATE, STEP, SURFACES, Airframe
from loftline_client.simulator.pilot import wanted_rates
from loftline_client.simulator.plans import EXCITATION_PEAKS, Plan, random_plan, sweep_plan
from loftline_client.simulator.sensors import REALISTIC, Sensor, Sensors
from loftline_client.simulator.wind_tunnel import WindTunnel

__all__ = [
    "AIRFRAMES",
    "C182",
    "EXCITATION_PEAKS",
    "F15",
    "F16",
    "FLIGHT_STATE",
    "LIGHT_TURBULENCE",
    "REALISTIC",
    "STEP",
    "SURFACES",
    "Aircraft",
    "Airframe",
    "Plan",
    "Reading",
    "Sensor",
    "Sensors",
    "WindTunnel",
    "random_plan",
    "sweep_plan",
    "wanted_rates",
]
