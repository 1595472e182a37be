"""RotorPy's Hummingbird hovers under INDI, and loses 40 % of one rotor's thrust. Needs `pip install rotorpy`."""

import sys
from pathlib import Path

import numpy as np
from rotorpy.vehicles.hummingbird_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

import loftline_client
from loftline_client.controllers import Excitation, MultirotorIndi

STEP, SECONDS, FAULT_TIME = 0.005, 10.0, 5.0  # s
THRUST_LEFT = 0.6
GRAVITY = 9.81  # m/s²
ACCELEROMETER_NOISE, GYRO_NOISE = 0.05, 0.002  # m/s² and rad/s
POSITION_GAIN, VELOCITY_GAIN = 4, 4  # critically damped at 2 rad/s
TILT_GAIN = 7.5  # 1/s, from a tilt to a rate
HOVER_SPEED = np.sqrt(quad_params["mass"] * GRAVITY / (4 * quad_params["k_eta"]))
PEAKS, BAND = dict.fromkeys(["u1", "u2", "u3", "u4"], 0.1), (1.0, 5.0)  # of the excitation: of hover thrust, and in Hz


class DamagedMultirotor(Multirotor):
    """A rotor keeps its speed, but gives only `health` times its thrust and torque."""

    health = np.ones(4)

    def compute_body_wrench(self, body_rates, rotor_speeds, airspeed):
        return super().compute_body_wrench(body_rates, rotor_speeds * np.sqrt(self.health), airspeed)


def wanted_motion(state):
    """Thrust over mass, and body rates, that hold the vehicle at the origin."""
    attitude = Rotation.from_quat(state["q"])
    force = attitude.inv().apply([0, 0, GRAVITY] - POSITION_GAIN * state["x"] - VELOCITY_GAIN * state["v"])
    turn = np.cross([0, 0, 1], force / np.linalg.norm(force))
    return np.r_[force[2], TILT_GAIN * turn]


def fly(link):
    vehicle, noise = DamagedMultirotor(quad_params), np.random.default_rng(0)
    state = {key: np.zeros(3) for key in ("x", "v", "w", "wind")}
    state |= {"q": np.array([0.0, 0, 0, 1]), "rotor_speeds": np.full(4, HOVER_SPEED)}
    healthy = (
        np.diag([1 / vehicle.mass, *vehicle.inv_inertia.diagonal()]) @ vehicle.f_to_TM * vehicle.mass * GRAVITY / 4
    )
    controller, excitation = MultirotorIndi(link.spec, filter_hz=10), Excitation(link.spec, PEAKS, BAND)
    for row in range(round(SECONDS / STEP)):
        t, u = row * STEP, (state["rotor_speeds"] / HOVER_SPEED) ** 2
        vehicle.health = np.array([THRUST_LEFT if t >= FAULT_TIME else 1, 1, 1, 1])
        velocity = Rotation.from_quat(state["q"]).inv().apply(state["v"])
        force, _ = vehicle.compute_body_wrench(state["w"], state["rotor_speeds"], velocity)
        az = force[2] / vehicle.mass + noise.normal(0, ACCELEROMETER_NOISE)
        gyros = state["w"] + noise.normal(0, GYRO_NOISE, 3)

        model = link.step([*u, *gyros[:2], velocity[2]], [az, *gyros], t)
        link.keep_within(4)  # only because this loop may outrun real time
        command = controller.command(wanted_motion(state), [az, *gyros], model, t)
        command += excitation.step(model, t, link.events)
        state = vehicle.step(state, {"cmd_motor_speeds": HOVER_SPEED * np.sqrt(command.clip(0, 4))}, STEP)
        if (row + 1) % round(1 / STEP) == 0:
            shares = " ".join(f"{share:5.2f}" for share in (model.jacobian[1:3, :4] / healthy[1:3]).mean(axis=0))
            print(f"{t:3.0f} s   rotors' share of healthy moment {shares}   drift {np.linalg.norm(state['x']):.2f} m")
    for event in link.events:
        print(f"{event.kind} change at {event.t:.2f} s in {', '.join(event.outputs)}, put down to {event.control}")


if __name__ == "__main__":
    url = sys.argv[1] if sys.argv[1:] else "ws://127.0.0.1:8750"
    with loftline_client.connect(url, "example-quadrotor", spec=Path(__file__).with_suffix(".toml")) as link:
        fly(link)
