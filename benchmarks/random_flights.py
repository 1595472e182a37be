"""Is an identified derivative right? Random plants, specs, controllers, sample rates and sensors, all healthy.

A plant has one to three rates ω and as many controls u, with ω' = G(a) u + m(a) - D ω + gusts, while a slow state a
wanders. Its time scale is drawn with the sample rate, so that some are wings and others rotors.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.signal import butter, lfilter
from threadpoolctl import threadpool_limits

import loftline
from benchmarks.options import quick_parser
from benchmarks.timing import print_table

WRONG, OUT = 0.25, 4.0  # of a derivative's size, and in its standard deviations
LOOP_RADIANS, QUESTIONS, SUBSTEPS = 240, 40, 4  # a flight's length in its loop's time; plant steps to a sample
CONTROLLERS = "open loop", "rate feedback", "INDI"
FORMULAS = {"linear": "a + {u}", "scheduled": "s(a) + {u}*s(a)", "curved": "s(a, {u}, cells=({cells}, 2))"}


class Draw(NamedTuple):
    rate: int  # Hz
    bandwidth: float  # rad/s, of the rate loop
    axes: int
    controller: str
    formula: str
    cells: int
    commands: bool  # they are recorded in place of positions
    instruments: bool
    lag: float  # s
    gyro_delay: float  # s
    gyro_noise: float  # this and the next two are shares of the signal's usual size
    position_noise: float
    gusts: float
    excitation: float  # of a control's half range


class Plant(NamedTuple):
    effectiveness: np.ndarray  # (axes, controls) at a = 0
    schedule: np.ndarray  # (controls): its relative slope in a
    softening: float  # a control acts as u - softening u³
    stiffness: np.ndarray  # (2, axes): of a and a²
    damping: np.ndarray

    def jacobian(self, a, u):
        """With respect to a, the rates and the controls."""
        by_a = self.effectiveness @ (self.schedule * (u - self.softening * u**3)) + [1, 2 * a] @ self.stiffness
        by_u = self.effectiveness * (1 + self.schedule * a) * (1 - 3 * self.softening * u**2)
        return np.c_[by_a, -np.diag(self.damping), by_u]


def draw(rng):
    def between(least, most):
        return float(np.exp(rng.uniform(np.log(least), np.log(most))))

    rate = round(between(20, 2000))
    bandwidth = min(rate / between(8, 50), 40.0)
    return Draw(
        rate,
        bandwidth,
        axes=int(rng.integers(1, 4)),
        controller=str(rng.choice(CONTROLLERS)),
        formula=str(rng.choice([*FORMULAS])),
        cells=int(rng.choice([2, 4, 8, 24])),
        commands=bool(rng.integers(2)),
        instruments=bool(rng.integers(2)),
        lag=between(0.1, 0.3) / bandwidth,
        gyro_delay=rng.integers(2) * rng.uniform(0, 0.15) / bandwidth,
        gyro_noise=between(0.002, 0.05),
        position_noise=between(0.001, 0.03),
        gusts=rng.integers(2) * between(0.02, 0.5),
        excitation=between(0.02, 0.2),
    )


def draw_plant(rng, case):
    size, bends = 4 * case.bandwidth, case.formula != "linear"
    effectiveness = (
        size * rng.choice([-1, 1], case.axes) * (np.eye(case.axes) + rng.uniform(-0.25, 0.25, (case.axes,) * 2))
    )
    stiffness = size * rng.uniform(-0.2, 0.2, (2, case.axes)) * [[1], [bends]]
    schedule, softening = bends * rng.uniform(-0.4, 0.4, case.axes), (case.formula == "curved") * rng.uniform(0, 0.3)
    return Plant(effectiveness, schedule, softening, stiffness, case.bandwidth * rng.uniform(0.1, 0.6, case.axes))


def motion(rng, shape, frequency, rate):
    """Of unit variance, below this many rad/s."""
    signal = lfilter(*butter(2, frequency / np.pi / rate), rng.normal(size=shape), axis=0)
    return signal / signal.std(axis=0)


@numba.njit
def _fly(plant, controller, bandwidth, lag, late, step, a, wanted, shake, gusts, noise):
    """True rates and positions, gyro readings, and the commands that led to each row."""
    rates, positions, gyros, commands = np.zeros((4, *wanted.shape))
    history, (rate, position) = np.zeros((late + 1, wanted.shape[1])), np.zeros((2, wanted.shape[1]))
    smooth, inverse = np.zeros((2, 2, wanted.shape[1])), np.linalg.inv(plant.effectiveness)
    share, follows = -np.expm1(-6 * bandwidth * step), -np.expm1(-step / SUBSTEPS / lag)
    for k in range(len(a) - 1):
        rates[k], positions[k], gyros[k] = rate, position, history[(k * SUBSTEPS - late) % (late + 1)] + noise[k]
        smooth[0, 0] += share * (gyros[k] - smooth[0, 0])
        smooth[0, 1] += share * (positions[max(k - late // SUBSTEPS, 0)] - smooth[0, 1])
        change = share * (smooth[0] - smooth[1])
        smooth[1] += change
        command = inverse @ (
            bandwidth * (wanted[k] - (controller > 0) * gyros[k]) - (controller == 2) * change[0] / step
        )
        commands[k + 1] = np.clip(command + (controller == 2) * smooth[1, 1] + shake[k + 1], -1, 1)
        for part in range(1, SUBSTEPS + 1):
            moved, now = follows * (commands[k + 1] - position), a[k] + (part - 0.5) / SUBSTEPS * (a[k + 1] - a[k])
            u, position = position + moved / 2, position + moved
            push = plant.effectiveness @ ((1 + plant.schedule * now) * (u - plant.softening * u**3)) + gusts[k]
            push += plant.stiffness[0] * now + plant.stiffness[1] * now**2
            rate = rate + (push - plant.damping * rate) / (SUBSTEPS / step + plant.damping / 2)
            history[(k * SUBSTEPS + part) % (late + 1)] = rate
    return rates[:-1], positions[:-1], gyros[:-1], commands[:-1]


def record(rng, case, plant):
    """The inputs as recorded and as they were, and the gyros."""
    shape = round(LOOP_RADIANS / case.bandwidth * case.rate) + 1, case.axes
    a, shake = (
        np.tanh(0.6 * motion(rng, shape[0], case.bandwidth / 8, case.rate)),
        motion(rng, shape, 2 * case.bandwidth, case.rate),
    )
    wanted = (0.1 if case.controller == "open loop" else 0.4) * motion(rng, shape, case.bandwidth / 3, case.rate)
    gusts = 0.4 * case.bandwidth * case.gusts * motion(rng, shape, case.bandwidth, case.rate)
    loop = CONTROLLERS.index(case.controller), case.bandwidth, case.lag, round(case.gyro_delay * case.rate * SUBSTEPS)
    signals = a, wanted, case.excitation * shake, gusts, 0.4 * case.gyro_noise * rng.normal(size=shape)
    rates, positions, gyros, commands = _fly(plant, *loop, 1 / case.rate, *signals)
    noise = 0.1 * case.position_noise * rng.normal(size=(len(rates), 1 + case.axes))
    controls = commands if case.commands else positions + noise[:, 1:]
    x = np.c_[a[:-1] + noise[:, 0], gyros, controls, shake[:-1, : case.axes * case.instruments]]
    return x, np.c_[a[:-1], rates, positions], gyros


def spec_of(rng, case):
    rates, controls = ([f"{letter}{k}" for k in range(case.axes)] for letter in "wu")
    lag = {"lag": [case.lag * rng.uniform(0.6, 1.4), "auto"][rng.integers(2)]} if case.commands else {}
    inputs = {"a": {"range": [-1, 1], "cells": case.cells}} | {name: {"range": [-3, 3]} for name in rates}
    inputs |= {name: {"range": [-1, 1], "control": True} | lag for name in controls}
    inputs |= {f"shake_{name}": {"range": [-4, 4], "instrument": True} for name in controls if case.instruments}
    terms = {term for u in controls for term in FORMULAS[case.formula].format(u=u, cells=case.cells).split(" + ")}
    outputs = {f"{w}_dot": {"formula": " + ".join([*sorted(terms), w]), "differentiate": True} for w in rates}
    return {"inputs": inputs, "outputs": outputs, "conditioning": {"cutoff_hz": case.rate / rng.uniform(5, 15)}}


def answers(seed):
    """The draw, the model, and by question, output and input: truth, estimate, standard deviation and flag."""
    rng = np.random.default_rng(seed)
    plant = draw_plant(rng, case := draw(rng))
    (x, true, gyros), model, found = record(rng, case, plant), loftline.Model(spec_of(rng, case)), []
    for rows in np.array_split(np.arange(len(x)), QUESTIONS):
        model.learn(x[rows], gyros[rows], rows / case.rate)
        state, count = true[rows[-1]], true.shape[1]
        assessment = model.assess(here := np.r_[state, x[rows[-1], count:]])
        served = model.evaluate(here).jacobian, assessment.jacobian_std, assessment.identified
        found.append([plant.jacobian(state[0], state[-case.axes :]), *(table[:, :count] for table in served)])
    return case, model, np.swapaxes(found, 0, 1)


def counts(seed):
    """For states and for controls: the answers, those identified, and those also wrong. Then the events."""
    case, model, (true, served, std, identified) = answers(seed)
    named, error = true.any(axis=0) & np.ones(true.shape, np.bool_), np.abs(served - true)
    flags = np.array(
        [named, named & (identified > 0), (identified > 0) & (error > np.maximum(WRONG * abs(true), OUT * std))]
    )
    by_input = flags.sum(axis=(1, 2))
    return case, np.r_[by_input[:, : -case.axes].sum(axis=1), by_input[:, -case.axes :].sum(axis=1), len(model.events)]


def main():
    parser = quick_parser(__doc__)
    parser.add_argument("--first", type=int, default=2000, help="the first seed. Lower ones were used for tuning")
    options = parser.parse_args()
    with threadpool_limits(1):
        cases, found = zip(*map(counts, options.first + np.arange(3 if options.quick else 300)), strict=True)
    groups = {"All": [True] * len(cases)} | {name: [case.controller == name for case in cases] for name in CONTROLLERS}
    groups |= {"Under 200 Hz": [c.rate < 200 for c in cases], "From 200 Hz": [c.rate >= 200 for c in cases]}

    def row(name, chosen):
        total = np.array(found)[chosen].sum(axis=0)
        shares = [100 * total[k + 1] / max(total[k], 1) for k in (3, 4, 0, 1)]
        return name, sum(chosen), *shares, total[-1]

    header = (
        "Flights",
        "Count",
        "Controls identified, %",
        "Of those wrong, %",
        "States identified, %",
        "Of those wrong, %",
    )
    title = f"Derivatives. A wrong one is over {WRONG:.0%} and {OUT:.0f} standard deviations out"
    print_table(title, (*header, "Events"), (row(*group) for group in groups.items()))


if __name__ == "__main__":
    main()
