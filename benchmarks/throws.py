"""RotorPy's Hummingbird is thrown tumbling with no prior, excites itself in the air, and must then right itself."""

import math

import numpy as np
from rotorpy.vehicles.hummingbird_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

from benchmarks.closed_loop import fresh_model
from benchmarks.flight_options import parser_for, service_for
from benchmarks.rotorcraft import NOISE, SPEED_NOISE, STEP, rotor_spec, tilt, wanted_motion
from benchmarks.timing import print_table
from loftline_client.controllers import Excitation, MultirotorIndi

MOTOR_LAG = 0.02  # s, in place of RotorPy's 5 ms, which no motor of this size reaches
HEIGHT, CLIMB, TUMBLE = 1.5, 7.0, 7.0  # m and m/s as it leaves the hand, and the most rad/s about each axis
IDLE, PEAK = 0.1, 0.08  # of full thrust: what the excitation is added to, and its limit
HARMONICS = 2, 5  # of the excitation's length
SECONDS = 2.0
UPRIGHT, STILL = 35.0, 1.5  # deg and rad/s at the end. Braking its drift may still take 31°


def throw(seed, exciting, url=None):
    """Whether it ends upright and still, without having touched the ground."""
    random, spec, top = np.random.default_rng(seed), rotor_spec(4, measured=True), quad_params["rotor_speed_max"]
    vehicle, controller = Multirotor(quad_params | {"tau_m": MOTOR_LAG}), MultirotorIndi(spec)
    band = tuple(np.divide(HARMONICS, exciting))
    excitation = Excitation(spec, dict.fromkeys(spec.input_names[:4], PEAK), band, exciting, seed=seed)
    state = {"x": np.array([0, 0, HEIGHT]), "v": np.append(random.uniform(-1, 1, 2), CLIMB), "wind": np.zeros(3)}
    state |= {"q": Rotation.random(rng=random).as_quat(), "w": random.uniform(-TUMBLE, TUMBLE, 3)}
    state["rotor_speeds"], command = np.zeros(4), np.zeros(4)
    with fresh_model(url, spec) as source:
        for t in np.arange(0, SECONDS, STEP):
            attitude = Rotation.from_quat(state["q"]).as_matrix()
            force, _ = vehicle.compute_body_wrench(state["w"], state["rotor_speeds"], state["v"] @ attitude)
            sensors = np.append(force[2] / vehicle.mass, state["w"]) + random.normal(0, NOISE)
            speeds = state["rotor_speeds"] / top * random.normal(1, SPEED_NOISE, 4)
            reply = source.step(np.r_[speeds**2, command], sensors, t)
            command = controller.command(wanted_motion(attitude, state["v"]), sensors, reply, t)
            if t < exciting:
                command = IDLE + excitation.step(reply, t)
            state = vehicle.step(state, {"cmd_motor_speeds": top * np.sqrt(command)}, STEP)
            if state["x"][2] < 0:
                return False
    return tilt(attitude) < UPRIGHT and math.hypot(*state["w"]) < STILL


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--ms", type=float, nargs="+", default=(450, 250), help="lengths of the excitation")
    parser.add_argument("--throws", type=int, default=100)
    options = parser.parse_args()
    seeds = range(1 if options.quick else options.throws)
    with service_for(options) as url:
        rows = ((f"{ms:g}", sum(throw(seed, ms / 1000, url) for seed in seeds), len(seeds)) for ms in options.ms)
        print_table("Throws", ("Excitation, ms", "Recovered", "Thrown"), rows)


if __name__ == "__main__":
    main()
