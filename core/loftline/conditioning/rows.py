"""The raw rows that a caller gives: their check against a spec, and which of them a sample came from."""

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, as_rows
from loftline.errors import InputError
from loftline.spec import Spec


def check_rows(spec: Spec, x: ArrayLike, y: ArrayLike, t: ArrayLike | None) -> tuple[Floats, Floats, Floats | None]:
    x, y = as_rows(x, "x", spec.input_names), as_rows(y, "y", spec.output_names, gaps=True)
    if len(x) != len(y):
        raise InputError(f"x has {len(x)} rows and y has {len(y)}; they must be equal")
    if t is None:
        if spec.needs_time:
            raise InputError("t is missing; this spec filters, lags or differentiates, which needs each row's time")
        return x, y, None
    t = as_rows(t, "t", ("seconds",))[:, 0]
    if len(t) != len(x):
        raise InputError(f"x has {len(x)} rows and t has {len(t)}; they must be equal")
    return x, y, t


def raw_row(raw: Floats, kept: Floats) -> int:
    """Which of the `raw` times the last of those `kept` is, or 0 if an earlier call held that row back.

    Flights may repeat each other's times, so the end of each flight is looked for after that of the one before.
    """
    row = -1
    for end in kept[np.diff(kept, append=-np.inf) < 0]:
        if len(later := np.flatnonzero(raw[row + 1 :] == end)):
            row += 1 + int(later[0])
    return max(row, 0)
