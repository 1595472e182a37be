"""A thrust and rate controller for a vehicle whose model gives accelerations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats
from loftline.errors import InputError, SpecError
from loftline.spec import SpecSource, read_spec
from loftline_client.controllers.inversion import Inversion, Reply, positive


class MultirotorIndi(Inversion):
    """Incremental nonlinear dynamic inversion of thrust, roll, pitch and yaw, with any number of rotors.

    `axes` names those four outputs, which by default are the spec's. The first is the specific force along the thrust
    axis, and the others differentiate the gyros. `bandwidth`, in rad/s, is of roll, pitch and yaw.
    """

    def __init__(
        self,
        spec: SpecSource,
        axes: Sequence[str] | None = None,
        bandwidth: ArrayLike = (20, 20, 4),
        filter_hz: float = 15.0,
        priorities: ArrayLike = (30, 100, 100, 1),
    ) -> None:
        spec = read_spec(spec)
        axes = spec.output_names if axes is None else tuple(axes)
        if len(axes) != 4 or len(set(axes)) != 4:
            raise SpecError(f"axes must name four outputs, for thrust, roll, pitch and yaw, not {', '.join(axes)}")
        super().__init__(spec, axes, filter_hz, priorities)
        if [spec.outputs[axis].differentiate for axis in self._axes] != [False, True, True, True]:
            raise SpecError(f"{', '.join(axes[1:])} need differentiate = true, and the thrust {axes[0]} must lack it")
        self.bandwidth = positive(bandwidth, "bandwidth", 3)

    def command(self, wanted: ArrayLike, sensors: ArrayLike, reply: Reply, t: float) -> Floats:
        """The controls, in the spec's order. `wanted` and `sensors` each hold the specific force, p, q and r."""
        wanted, sensors = np.asarray(wanted, float), np.asarray(sensors, float)
        if not wanted.shape == sensors.shape == (4,):
            raise InputError("wanted and sensors each need four numbers: the specific force, p, q and r")
        smooth, slopes = self._observe(sensors, reply, t)
        shortfall = np.append(wanted[0] - smooth[0], self.bandwidth * (wanted - sensors)[1:] - slopes[1:])
        return self._solve(self._incremental(shortfall), reply)
