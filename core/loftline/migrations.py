"""Brings the arrays of a model file from each released format to the next."""

from collections.abc import Callable

import numpy as np

from loftline.spec import Spec

Migration = Callable[[Spec, dict[str, np.ndarray]], None]


def _add_tangles(spec: Spec, arrays: dict[str, np.ndarray]) -> None:
    """Zeros have them worked out at the next chores."""
    for learner in [name.removesuffix("clock") for name in arrays if name.endswith("learner/clock")]:
        arrays[f"{learner}tangles.variance"] = np.broadcast_to(0.0, (len(spec.outputs), len(spec.inputs)))
        arrays[f"{learner}tangles.due"] = np.zeros(2)


MIGRATIONS: tuple[Migration, ...] = (_add_tangles,)  # the first is from format 1
