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


def _keep_arrays(spec: Spec, arrays: dict[str, np.ndarray]) -> None:
    """Format 3 differs from format 2 in its header only."""


MIGRATIONS: tuple[Migration, ...] = (_add_tangles, _keep_arrays)  # the first is from format 1
