"""An airframe's true moment coefficients, measured on a second copy of it that is held still."""

import numpy as np

from loftline.arrays import Floats
from loftline_client.simulator.airframes import FLIGHT_STATE, SURFACES, Airframe, reference_lengths

_NUDGE = 1e-6  # rad: the tables are linear in each piece, so only rounding limits this


class WindTunnel:
    """Rows start with FLIGHT_STATE. `gains` breaks surfaces as `Aircraft.gains` does."""

    def __init__(self, airframe: Airframe) -> None:
        self._surfaces = airframe.surfaces
        self._simulation = airframe.load()
        self._lengths = reference_lengths(self._simulation)

    def coefficients(self, x: Floats, gains: Floats | float = 1.0) -> Floats:
        """Cl, Cm and Cn about the centre of gravity, shaped (..., 3)."""
        rows = np.array(x[..., : len(FLIGHT_STATE)], np.float64)
        rows[..., SURFACES] *= gains
        measured = [self._measure(*row) for row in rows.reshape(-1, len(FLIGHT_STATE)).tolist()]
        return np.array(measured).reshape(*x.shape[:-1], 3)

    def effectiveness(self, x: Floats, gains: Floats | float = 1.0) -> Floats:
        """The derivative of each coefficient by aileron, elevator and rudder, shaped (..., 3, 3)."""
        nudges = _NUDGE * np.eye(x.shape[-1])[SURFACES]
        above, below = (self.coefficients(x[..., None, :] + side * nudges, gains) for side in (1, -1))
        return (above - below).swapaxes(-1, -2) / (2 * _NUDGE)

    def _measure(self, alpha: float, beta: float, mach: float, *rest: float) -> list[float]:
        simulation = self._simulation
        simulation["ic/mach"], simulation["ic/alpha-rad"], simulation["ic/beta-rad"] = mach, alpha, beta
        speed = simulation["ic/vt-fps"]
        for axis, scaled_rate, length in zip("pqr", rest[:3], self._lengths, strict=True):
            simulation[f"ic/{axis}-rad_sec"] = scaled_rate * 2 * speed / length
        for name, deflection in zip(self._surfaces, rest[3:], strict=True):
            simulation[name] = deflection
        simulation.run_ic()
        force = simulation["aero/qbar-area"]
        return [
            simulation[f"moments/{axis}-aero-lbsft"] / (force * length)
            for axis, length in zip("lmn", self._lengths, strict=True)
        ]
