"""A hexacopter whose motors lag, and whose rotors yaw it as they speed up."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.rotorcraft import GRAVITY, STEP

MASS, ARM, INERTIA = 1.5, 0.25, np.array([0.025, 0.025, 0.045])  # SI
HIGHEST_THRUST, TORQUE_ARM = 8.0, 0.016  # N of one rotor, and its torque over its thrust in m
MOTOR_LAG, ROTOR_LEAD = 0.03, 0.03  # s. The second is the torque of a rotor's acceleration over that of its drag
DRAG, YAW_DAMPING = 0.3, 0.5  # 1/s
ANGLES = np.arange(6) * math.pi / 3
EFFECTIVENESS = (
    HIGHEST_THRUST
    * np.array([np.ones(6), ARM * np.sin(ANGLES), -ARM * np.cos(ANGLES), TORQUE_ARM * (-1) ** np.arange(6)])
    / np.r_[MASS, INERTIA][:, None]
)
HOVER = GRAVITY / EFFECTIVENESS[0].sum()


class Hexacopter:
    def __init__(self):
        self.speeds, self.stopped = np.full(6, math.sqrt(HOVER)), ()
        self.attitude, self.velocity, self.rates, self.force = np.eye(3), np.zeros(3), np.zeros(3), GRAVITY

    def step(self, command, gust=(0.0, 0.0, 0.0, 0.0)):
        """`gust` is added to the specific force and the angular accelerations."""
        wanted, before = np.sqrt(command), self.speeds**2
        wanted[list(self.stopped)] = 0
        self.speeds = self.speeds - math.expm1(-STEP / MOTOR_LAG) * (wanted - self.speeds)
        accelerations = EFFECTIVENESS @ (before + self.speeds**2) / 2 + gust
        accelerations[3] += ROTOR_LEAD * EFFECTIVENESS[3] @ (self.speeds**2 - before) / STEP
        accelerations[3] -= YAW_DAMPING * self.rates[2]
        self.rates = self.rates + STEP * (accelerations[1:] - np.cross(self.rates, INERTIA * self.rates) / INERTIA)
        self.attitude = self.attitude @ Rotation.from_rotvec(STEP * self.rates).as_matrix()
        self.force = EFFECTIVENESS[0] @ self.speeds**2 + gust[0]
        self.velocity += STEP * (self.force * self.attitude[:, 2] - [0, 0, GRAVITY] - DRAG * self.velocity)
