"""Room for all that a version says at some points."""

import numpy as np

from loftline.arrays import Flags, Floats


class Readout:
    """Write rows into `x` and call `Version.read`. A stream fills the same one for each of its steps.

    Kernels take these arrays unchecked, so none may be replaced.
    """

    __slots__ = ("coverage", "identified", "inside", "jacobian", "jacobian_std", "value", "x")

    def __init__(self, rows: int, outputs: int, inputs: int) -> None:
        self.x: Floats = np.empty((rows, inputs))
        self.value: Floats = np.empty((rows, outputs))
        self.jacobian: Floats = np.empty((rows, outputs, inputs))
        self.inside: Flags = np.empty(rows, np.bool_)
        self.jacobian_std: Floats = np.empty((rows, outputs, inputs))
        self.identified: Flags = np.empty((rows, outputs, inputs), np.bool_)
        self.coverage: Floats = np.empty(rows)
