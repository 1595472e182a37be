"""The aerodynamic tables of NASA's T-2, from nasa/GTM_DesignSim (NASA Open Source Agreement 1.3)."""

from pathlib import Path

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.io import loadmat

T2_FILE = "T2_polynomial_aerodatabase.mat"
T2_CASES = LOST_WINGTIP, LOST_STABILIZER = "Left Wingtip(25%) Off", "Left Stabilizer Off"


def t2_tables(folder):
    return loadmat(Path(folder, T2_FILE), squeeze_me=True, struct_as_record=False)


def t2_moments(tables, x, case=None):
    """Cl and Cm. Either damage also takes away the surfaces on that side, which halves their effect."""
    alpha, beta, aileron, elevator = x.T

    def look_up(table, axes, data, *at):
        return RegularGridInterpolator([getattr(table, axis).astype(float) for axis in axes], data)(np.column_stack(at))

    base, ailerons, tail, damage = (tables[name] for name in ("C6_bas", "dC6_ail", "dC3_ele", "dC6_damage"))
    moments = look_up(base, ("alpha", "beta"), base.data[..., 3:5], alpha, beta)
    aileron_table = ailerons, ("alpha", "beta", "ail"), ailerons.data[..., 3:5]
    moments += look_up(*aileron_table, alpha, beta, aileron)
    if case != LOST_WINGTIP:  # the left aileron mirrors the right
        moments += look_up(*aileron_table, alpha, -beta, -aileron) * [-1, 1]
    level_tail = tail.data[:, :, list(tail.stab).index(0), :, 2]
    pitch = look_up(tail, ("alpha", "beta", "elev"), level_tail, alpha, beta, elevator)
    moments[:, 1] += pitch * (0.5 if case == LOST_STABILIZER else 1)
    if case:
        increments = damage.bas.data[:, :, list(damage.cases).index(case), 3:5]
        moments += look_up(damage.bas, ("alpha", "beta"), increments, alpha, beta)
    return moments
