"""Rate controllers for an aircraft whose model gives moment coefficients.

Both solve G (u - u0) = C_wanted - C0 for the controls u, where G is the model's control effectiveness and C0 is
the moment coefficient with the controls at u0. INDI measures C0 with the gyros. NDI takes it from the model.
"""

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats
from loftline.errors import SpecError
from loftline.spec import SpecSource, read_spec
from loftline_client.controllers.inversion import Inversion, Reply, positive

LEAST_PRESSURE = 1e-9  # in any unit: a pitot at rest reads zero, and moments are divided by it


class Indi(Inversion):
    """Incremental nonlinear dynamic inversion, for a spec with a [rigid_body] table and nominal derivatives.

    Rates follow their commands as a first-order lag of `bandwidth` rad/s. `filter_hz` smooths the gyros' derivative.
    `priorities` weigh the misses in roll, pitch and yaw when the controls saturate.
    """

    def __init__(
        self, spec: SpecSource, bandwidth: float = 5.0, filter_hz: float = 4.0, priorities: ArrayLike = (3, 3, 1)
    ) -> None:
        spec = read_spec(spec)
        if (body := spec.rigid_body) is None:
            raise SpecError("a wing's controller needs the spec's [rigid_body] table; MultirotorIndi needs none")
        super().__init__(spec, body.outputs, filter_hz, priorities)
        if not self._belief.authority.all():
            raise SpecError(f"{', '.join(body.outputs)} each need a control's nominal derivative, to fly on at first")
        positive(bandwidth, "bandwidth", 3)
        self.bandwidth = bandwidth
        self._inertia, self._reference = np.array(body.inertia), np.array(body.reference)
        self._pressure = spec.input_names.index(body.dynamic_pressure)
        self._thrust = np.array(
            [[body.thrust_moments.get(axis) == name for name in spec.input_names] for axis in body.outputs]
        )

    def command(self, wanted: Floats, gyros: Floats, reply: Reply, t: float) -> Floats:
        """The controls, in the spec's order, that bring p, q and r to `wanted`."""
        _, measured = self._observe(gyros, reply, t)
        scale = max(reply.x[self._pressure], LEAST_PRESSURE) * self._reference
        return self._solve(self._target(self.bandwidth * (wanted - gyros), measured, gyros, reply, scale), reply)

    def _target(self, acceleration: Floats, measured: Floats, gyros: Floats, reply: Reply, scale: Floats) -> Floats:
        """G u0 + C_wanted - C0."""
        return self._incremental(self._inertia @ (acceleration - measured) / scale)


class Ndi(Indi):
    """Nonlinear dynamic inversion. The prior has no values, so an axis flies as INDI while its model is unsure."""

    def _target(self, acceleration: Floats, measured: Floats, gyros: Floats, reply: Reply, scale: Floats) -> Floats:
        moment = self._inertia @ acceleration + np.cross(gyros, self._inertia @ gyros) - self._thrust @ reply.x
        modelled = self.effectiveness @ reply.x[self._controls] + moment / scale - reply.value[self._axes]
        incremental = super()._target(acceleration, measured, gyros, reply, scale)
        return np.asarray(incremental + self._belief.confidence * (modelled - incremental))
