"""A test pilot: the body rates that fly a plan."""

import math

import numpy as np

from loftline.arrays import Floats
from loftline_client.simulator.aircraft import Aircraft
from loftline_client.simulator.airframes import METRES_A_FOOT
from loftline_client.simulator.plans import Plan

GRAVITY = 32.17  # ft/s², as JSBSim's speeds are in feet
HIGHEST_ROLL_RATE = 0.6  # rad/s
ANGLE_GAIN = 1.5  # 1/s, from an error in alpha, beta or bank to a rate
PATH_GAIN = 0.15  # 1/s, from an error in the climb angle to its rate
STEEPEST_DIVE = 0.45  # rad below the wanted climb angle, where the pilot starts to pull out
PULL_OUT_ALPHA = 0.3  # rad, at most
STEEPEST_CLIMB = 0.3  # rad, up or down, on the way back to the first altitude
LEAST_LOAD = 0.5  # g that the bank is worked out for, so that a push-over does not flip it
BANK_COSINES = (0.1, 0.95)  # a full turn banks by 18° to 84°


def wanted_rates(aircraft: Aircraft, plan: Plan, row: int) -> Floats:
    """The p, q and r that follow the plan's alpha and beta, banking to spend spare lift on turning."""
    simulation, airframe = aircraft.simulation, aircraft.airframe
    alpha, beta, bank = simulation["aero/alpha-rad"], simulation["aero/beta-rad"], simulation["attitude/phi-rad"]
    climb, load = simulation["flight-path/gamma-rad"], simulation["accelerations/Nz"]
    turn_rate = GRAVITY / simulation["velocities/vt-fps"]  # of the flight path, for each g
    load_slope, weightless = airframe.lift[0] * simulation["aero/qbar-psf"], airframe.lift[1]

    height = METRES_A_FOOT * simulation["position/h-sl-ft"]
    wanted_climb = _clip(1 - height / airframe.altitude, -STEEPEST_CLIMB, STEEPEST_CLIMB)
    pull_out = _clip(wanted_climb - climb - STEEPEST_DIVE, -1, PULL_OUT_ALPHA)
    highest_alpha = min(weightless + airframe.highest_load / load_slope, airframe.highest_alpha)
    wanted_alpha = min(max(plan.alpha[row], pull_out), highest_alpha)
    upward_load = math.cos(climb) + PATH_GAIN * (wanted_climb - climb) / turn_rate
    # The planned load, unlike the measured one, does not pass gusts and excitation on to the bank angle.
    wanted_bank = plan.turn[row] * math.acos(
        _clip(upward_load / max(load_slope * (wanted_alpha - weightless), LEAST_LOAD), *BANK_COSINES)
    )

    # Rates about the stability axes. The last term of pitch and yaw is the turning of the flight path itself.
    roll = _clip(ANGLE_GAIN * math.remainder(wanted_bank - bank, math.tau), -HIGHEST_ROLL_RATE, HIGHEST_ROLL_RATE)
    level = math.cos(simulation["attitude/theta-rad"])
    pitch = ANGLE_GAIN * (wanted_alpha - alpha) + roll * math.tan(beta)
    pitch += turn_rate * math.cos(alpha) * (load - level * math.cos(bank))
    yaw = ANGLE_GAIN * (beta - plan.beta[row]) + turn_rate * (simulation["accelerations/Ny"] + level * math.sin(bank))
    cos, sin = math.cos(alpha), math.sin(alpha)
    return np.array([roll * cos - yaw * sin, pitch, roll * sin + yaw * cos])


def _clip(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)
