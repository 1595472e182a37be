"""What the multirotor benchmarks share: a spec, noisy sensors, and the attitude loop around the rate controller."""

import math

import numpy as np

import loftline

STEP, GRAVITY = 0.002, 9.81  # s and m/s²
AXES = "az", "roll", "pitch", "yaw"
NOISE = np.array([0.3, 0.01, 0.01, 0.01])  # of one reading: m/s² of specific force, and rad/s
SPEED_NOISE = 0.005  # of a measured rotor speed, as a share of it
TILT_GAIN, FASTEST_TILTING = 7.0, 12.0  # 1/s and rad/s
VELOCITY_GAIN, STEEPEST = 2.0, 0.6  # 1/s, and the tangent of the most tilt that is asked for


def rotor_spec(rotors, measured, nominal=None):
    """Each m is a rotor's squared speed over its highest. The inputs end in their commands, if `measured`."""
    names, inputs = [f"m{k}" for k in range(rotors)], {}
    for name in names:
        timing = {"command": f"{name}_wanted"} if measured else {"lag": "auto"}
        inputs[name] = {"range": [0, 1], "control": True, **timing}
    inputs |= {f"{name}_wanted": {"range": [0, 1]} for name in names if measured}
    outputs = {axis: {"formula": " + ".join(names), "differentiate": axis != "az"} for axis in AXES}
    for axis, row in zip(AXES, () if nominal is None else nominal.tolist(), strict=False):
        outputs[axis]["nominal"] = dict(zip(names, row, strict=True))
    return loftline.read_spec({"conditioning": {"cutoff_hz": 40}, "inputs": inputs, "outputs": outputs})


def wanted_motion(attitude, velocity):
    """The specific force, p, q and r that bring the vehicle to rest. `attitude` turns body axes into the world's."""
    up = max(GRAVITY - VELOCITY_GAIN * velocity[2], GRAVITY / 2)
    sideways = -VELOCITY_GAIN * velocity[:2]
    force = np.append(sideways * min(1, STEEPEST * up / (math.hypot(*sideways) + 1e-9)), up) @ attitude
    across = math.hypot(*force[:2]) + 1e-12
    rate = min(TILT_GAIN * math.atan2(across, force[2]), FASTEST_TILTING)
    return np.array([max(force[2], GRAVITY / 2), -rate * force[1] / across, rate * force[0] / across, 0])


def tilt(attitude):
    return math.degrees(math.acos(min(max(attitude[2, 2], -1), 1)))
