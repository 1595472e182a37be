"""A short free simulation: the model is given the log's other inputs, and its states follow from its own outputs."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.model import Model
from loftline.report.canvas import logged_name
from loftline.report.runs import Run
from loftline.spec import Spec

SECONDS, MOST_STEPS = 4.0, 4000  # a manoeuvre; any longer, and a small bias in an integrator hides the rest
IS_RATE_R2 = 0.9  # an output is the rate of an input if it explains this much of that input's changes
CHANGE_STEPS = 8  # over which a change is taken, so that noise in either signal matters little
DIVERGED = 1e3  # ranges of a state, where the simulation is held


class Simulation(NamedTuple):
    state: str
    t: Floats
    logged: Floats
    simulated: Floats

    @property
    def theil(self) -> float:
        """Theil's inequality coefficient: 0 is a perfect match, and 1 none."""
        logged, simulated = self.logged - self.logged.mean(), self.simulated - self.logged.mean()
        sizes = np.linalg.norm(logged) + np.linalg.norm(simulated)
        return float(np.linalg.norm(logged - simulated) / sizes) if sizes else 0.0


def simulate(model: Model, runs: list[Run]) -> list[Simulation]:
    """With e a state's error and c its rate for a unit of the output, e' = c (f(x + e) - y), by Heun's method."""
    spec = model.spec
    states = _states(spec, runs) if runs else {}
    integrated = [k for k, entry in enumerate(spec.outputs) if entry.differentiate and k not in states]
    if not runs or not (outputs := [*states, *integrated]):
        return []
    t, x, y = _liveliest(runs, outputs)
    step, feedback = t[1] - t[0], np.zeros((len(outputs), x.shape[1]))
    for place, (index, scale) in enumerate(states.values()):
        feedback[place, index] = scale
    bounds = DIVERGED * np.array([entry.high - entry.low for entry in spec.inputs])

    def rate(row: int, error: Floats) -> Floats:
        return np.asarray(model.evaluate(x[row] + (error @ feedback).clip(-bounds, bounds)).value - y[row])[outputs]

    errors = np.zeros((len(t), len(outputs)))
    for row in range(1, len(t)):
        first = rate(row - 1, errors[row - 1])
        errors[row] = errors[row - 1] + step * (first + rate(row, errors[row - 1] + step * first)) / 2
    found = [
        Simulation(spec.input_names[index], t, x[:, index], x[:, index] + scale * error)
        for (index, scale), error in zip(states.values(), errors.T, strict=False)
    ]
    for output, error in zip(integrated, errors.T[len(states) :], strict=True):
        logged = _integral(y[:, output], step)
        found.append(Simulation(f"change in {logged_name(spec.outputs[output])}", t, logged, logged + error))
    return found


def _states(spec: Spec, runs: list[Run]) -> dict[int, tuple[int, float]]:
    """By output: the input whose rate it is, and that rate for a unit of the output. The rows show which, if any."""
    step = runs[0].t[1] - runs[0].t[0]
    tables = (np.hstack([run.x, _integral(run.y, step)]) for run in runs)
    changes = np.concatenate([table[CHANGE_STEPS:] - table[:-CHANGE_STEPS] for table in tables])
    inputs, found = len(spec.inputs), {}
    covariance = np.cov(changes.T)
    cross, variances = covariance[inputs:, :inputs], covariance.diagonal()
    r2 = cross**2 / (np.outer(variances[inputs:], variances[:inputs]) + np.finfo(float).tiny)
    r2[:, [index for index in range(inputs) if index in spec.controls or index not in spec.named_inputs]] = 0
    for output, index in enumerate(r2.argmax(axis=1).tolist()):
        if r2[output, index] > IS_RATE_R2 and r2[:, index].argmax() == output:
            found[output] = index, float(cross[output, index] / variances[inputs + output])
    return found


def _liveliest(runs: list[Run], outputs: list[int]) -> tuple[Floats, Floats, Floats]:
    step = runs[0].t[1] - runs[0].t[0]
    length = min(max(round(SECONDS / step), 2 * CHANGE_STEPS), MOST_STEPS, max(len(run.t) for run in runs))
    sizes = np.concatenate([run.predicted[:, outputs] for run in runs]).std(axis=0) + np.finfo(float).tiny
    starts = ((run, start) for run in runs for start in range(0, len(run.t) - length + 1, length // 4))
    stretches = [(run, slice(start, start + length)) for run, start in starts]
    run, rows = max(stretches, key=lambda one: (one[0].predicted[one[1], outputs].std(axis=0) / sizes).sum())
    return run.t[rows], run.x[rows], run.y[rows]


def _integral(values: Floats, step: float) -> Floats:
    return np.asarray(step * (np.cumsum(values, axis=0) - (values + values[0]) / 2))
