"""Plans of manoeuvres, with the excitation that makes each surface's effect identifiable."""

import math
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline_client.simulator.airframes import Airframe

FIRST_ALPHA = 0.07  # rad, as the aircraft is loaded
PUSH_OVER = 0.2  # the most negative alpha, as a share of the highest
WIDEST_BETA = 0.13  # rad, well inside the specs' ranges
TURN_SHARPNESS = 5  # so that the aircraft is mostly in a full turn, one way or the other

SWEEP_LOWEST_ALPHA = 0.05  # rad
SWEEP_ALPHA_SHARE = 0.6  # of the highest alpha: the surfaces keep authority to spare
SWEEP_BETA_SHARE = 0.15  # of a random plan's
ROCKING_SHARE = 0.25  # of the bank angle
SWEEP_PERIOD = 25.0  # s
ROCKING_PERIOD = 6.0  # s

EXCITATION_PEAKS = np.radians([3, 2, 4])  # of aileron, elevator and rudder
EXCITATION_PERIOD = 10.0  # s
EXCITATION_HARMONICS = np.arange(2, 23)  # 0.2 to 2.2 Hz, around the rigid-body modes


class Plan(NamedTuple):
    """One row for each step of the airframe."""

    alpha: Floats
    beta: Floats
    turn: Floats  # the bank angle, over the one that holds height; positive to the right
    speed: Floats  # m/s
    excitation: Floats  # (rows, 3): added to the commands, so that each surface's effect can be told from the others'


def random_plan(airframe: Airframe, seed: int, seconds: float, excitation: float = 1.0) -> Plan:
    """Wander through the envelope. At an `excitation` of 1, the surfaces are shaken by up to 3°, 2° and 4°."""
    random, t = np.random.default_rng(seed), np.arange(round(seconds / airframe.step)) * airframe.step

    def wander(start: float, low: float, high: float, pace: float) -> Floats:
        """Through a random waypoint every `pace` seconds."""
        # The sine of a uniform angle favours the edges of the envelope.
        sides = np.sin(random.uniform(0, math.tau, int(seconds / pace) + 2))
        waypoints = np.r_[start, (low + high + (high - low) * sides) / 2]
        leg, part = np.divmod(t / pace, 1)
        return np.asarray(np.interp(leg + np.sin(part * math.pi / 2) ** 2, np.arange(len(waypoints)), waypoints))

    # Each surface gets every third harmonic, so the three signals are orthogonal over a period.
    phases = random.uniform(0, math.tau, len(EXCITATION_HARMONICS))
    period = np.arange(0, EXCITATION_PERIOD, airframe.step)[:, None] / EXCITATION_PERIOD
    waves = np.sin(math.tau * period * EXCITATION_HARMONICS + phases).reshape(len(period), -1, 3).sum(1)
    waves *= excitation * EXCITATION_PEAKS / np.abs(waves).max(0)
    return Plan(
        alpha=wander(FIRST_ALPHA, -PUSH_OVER * airframe.highest_alpha, airframe.highest_alpha, pace=7),
        beta=wander(0, -WIDEST_BETA, WIDEST_BETA, pace=5),
        turn=np.tanh(TURN_SHARPNESS * wander(0, -1, 1, pace=20)),
        speed=wander(airframe.speed, *airframe.speeds, pace=40),
        excitation=np.resize(waves, (len(t), 3)),
    )


def sweep_plan(airframe: Airframe, seed: int, seconds: float) -> Plan:
    """A tracking task that the surfaces can follow: alpha sweeps up and down in a turn, with the wings rocking."""
    plan = random_plan(airframe, seed, seconds, excitation=0.5)
    t, phase = np.arange(len(plan.alpha)) * airframe.step, np.random.default_rng(seed).uniform(0, math.tau)
    swing = SWEEP_ALPHA_SHARE * airframe.highest_alpha - SWEEP_LOWEST_ALPHA
    alpha = SWEEP_LOWEST_ALPHA + swing * np.sin(math.pi * t / SWEEP_PERIOD) ** 2
    turn = np.minimum(t / ROCKING_PERIOD, 1) * (1 + ROCKING_SHARE * np.sin(math.tau * t / ROCKING_PERIOD + phase))
    return plan._replace(
        alpha=alpha, beta=SWEEP_BETA_SHARE * plan.beta, turn=turn, speed=np.full_like(t, airframe.speed)
    )
