"""A test pilot: a plan of manoeuvres, and the body rates that fly it."""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline_client.simulator.aircraft import Aircraft
from loftline_client.simulator.airframes import ALTITUDE, METRES_A_FOOT, SPEED, STEP, Airframe

GRAVITY = 32.17  # ft/s², as JSBSim's speeds are in feet
LOAD_SLOPE = 0.066  # g for each radian of alpha and lbf/ft² of dynamic pressure, near enough for both fighters
HIGHEST_LOAD = 5.0  # g
HIGHEST_ROLL_RATE = 0.6  # rad/s
ANGLE_GAIN = 1.5  # 1/s, from an error in alpha, beta or bank to a rate
PATH_GAIN = 0.15  # 1/s, from an error in the climb angle to its rate
STEEPEST_DIVE = 0.45  # rad below the wanted climb angle, where the pilot starts to pull out

SWEEP_PERIOD = 25.0  # s
ROCKING_PERIOD = 6.0  # s
EXCITATION_PERIOD = 10.0  # s
EXCITATION_HARMONICS = np.arange(2, 23)  # 0.2 to 2.2 Hz, around the rigid-body modes


class Plan(NamedTuple):
    """One row for each STEP."""

    alpha: Floats
    beta: Floats
    turn: Floats  # the bank angle, over the one that holds height; positive to the right
    speed: Floats  # m/s
    excitation: Floats  # (rows, 3): added to the commands, so that each surface's effect can be told from the others'


def random_plan(airframe: Airframe, seed: int, seconds: float, excitation: float = 1.0) -> Plan:
    """Wander through the envelope. At an `excitation` of 1, the surfaces are shaken by up to 3°, 2° and 4°."""
    random, t = np.random.default_rng(seed), np.arange(round(seconds / STEP)) * STEP

    def wander(start: float, low: float, high: float, pace: float) -> Floats:
        # The sine of a uniform angle favours the edges of the envelope.
        sides = np.sin(random.uniform(0, math.tau, int(seconds / pace) + 2))
        waypoints = np.r_[start, (low + high + (high - low) * sides) / 2]
        leg, part = np.divmod(t / pace, 1)
        return np.asarray(np.interp(leg + np.sin(part * math.pi / 2) ** 2, np.arange(len(waypoints)), waypoints))

    # Each surface gets every third harmonic, so the three signals are orthogonal over a period.
    phases = random.uniform(0, math.tau, len(EXCITATION_HARMONICS))
    period = np.arange(0, EXCITATION_PERIOD, STEP)[:, None] / EXCITATION_PERIOD
    waves = np.sin(math.tau * period * EXCITATION_HARMONICS + phases).reshape(len(period), -1, 3).sum(1)
    waves *= excitation * np.radians([3, 2, 4]) / np.abs(waves).max(0)
    return Plan(
        alpha=wander(0.07, -0.2 * airframe.highest_alpha, airframe.highest_alpha, pace=7),
        beta=wander(0, -0.13, 0.13, pace=5),
        turn=np.tanh(5 * wander(0, -1, 1, pace=20)),
        speed=wander(SPEED, 105, 230, pace=40),
        excitation=np.resize(waves, (len(t), 3)),
    )


def sweep_plan(airframe: Airframe, seed: int, seconds: float) -> Plan:
    """A tracking task that the surfaces can follow: alpha sweeps up and down in a turn, with the wings rocking."""
    plan = random_plan(airframe, seed, seconds, excitation=0.5)
    t, phase = np.arange(len(plan.alpha)) * STEP, np.random.default_rng(seed).uniform(0, math.tau)
    alpha = 0.05 + (0.6 * airframe.highest_alpha - 0.05) * np.sin(math.pi * t / SWEEP_PERIOD) ** 2
    turn = np.minimum(t / ROCKING_PERIOD, 1) * (1 + 0.25 * np.sin(math.tau * t / ROCKING_PERIOD + phase))
    return plan._replace(alpha=alpha, beta=0.15 * plan.beta, turn=turn, speed=np.full_like(t, SPEED))


def wanted_rates(aircraft: Aircraft, plan: Plan, row: int) -> Floats:
    """The p, q and r that follow the plan's alpha and beta, banking to spend spare lift on turning."""
    simulation = aircraft.simulation
    alpha, beta, bank = simulation["aero/alpha-rad"], simulation["aero/beta-rad"], simulation["attitude/phi-rad"]
    climb, load = simulation["flight-path/gamma-rad"], simulation["accelerations/Nz"]
    turn_rate = GRAVITY / simulation["velocities/vt-fps"]  # of the flight path, for each g
    load_slope = LOAD_SLOPE * simulation["aero/qbar-psf"]

    wanted_climb = _clip(1 - METRES_A_FOOT * simulation["position/h-sl-ft"] / ALTITUDE, -0.3, 0.3)
    pull_out = _clip(wanted_climb - climb - STEEPEST_DIVE, -1, 0.3)
    wanted_alpha = min(max(plan.alpha[row], pull_out), HIGHEST_LOAD / load_slope, aircraft.airframe.highest_alpha)
    upward_load = math.cos(climb) + PATH_GAIN * (wanted_climb - climb) / turn_rate
    # The planned load, unlike the measured one, does not pass gusts and excitation on to the bank angle.
    wanted_bank = plan.turn[row] * math.acos(_clip(upward_load / max(load_slope * wanted_alpha, 0.5), 0.1, 0.95))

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
