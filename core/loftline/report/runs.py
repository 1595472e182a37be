"""A log's conditioned rows in unbroken runs of even steps, as spectra and simulations need them."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.conditioning import Conditioner
from loftline.logs.checks import GAP_STEPS
from loftline.logs.clock import end_to_end, usual_step
from loftline.logs.misfit import RESTART_STEPS, liveliest
from loftline.logs.samples import Samples
from loftline.model import Model
from loftline.spec import read_spec

STRETCH_ROWS = 1 << 16  # of a longer log, a few of the liveliest stretches of this length are used
SHORTEST_RUN = 16  # rows
_ACTUATOR_KEYS = ("lag", "delay", "rate_limit")


class Run(NamedTuple):
    t: Floats
    x: Floats
    commands: Floats  # x before the actuators
    y: Floats
    predicted: Floats


def find_runs(model: Model, samples: Samples) -> list[Run]:
    spec = model.spec
    if samples.t is None:
        return []
    rows = liveliest(samples.x, list(spec.controls or spec.named_inputs), STRETCH_ROWS)
    logged = samples.x[rows], samples.y[rows], end_to_end(samples.t[rows], RESTART_STEPS * usual_step(samples.t[rows]))
    prompt = spec.to_mapping()
    prompt["inputs"] = [{k: v for k, v in entry.items() if k not in _ACTUATOR_KEYS} for entry in prompt["inputs"]]
    (x, y, t), (commands, _, issued) = (Conditioner(each).process(*logged) for each in (spec, read_spec(prompt)))
    assert t is not None and issued is not None
    if len(t) < SHORTEST_RUN or not (step := usual_step(t)):
        return []
    runs, predicted = [], model.evaluate(x).value
    for times in np.split(t, np.flatnonzero(np.diff(t) > GAP_STEPS * step) + 1):
        if len(times) >= SHORTEST_RUN:
            even = times[0] + step * np.arange(round((times[-1] - times[0]) / step) + 1)
            tables = (t, x), (issued, commands), (t, y), (t, predicted)
            runs.append(
                Run(even, *(np.column_stack([np.interp(even, at, c) for c in table.T]) for at, table in tables))
            )
    return runs
