"""A model's newest version in forms that other tools run without Loftline. Gains are baked in."""

from loftline.export.c99 import CFiles, to_c
from loftline.export.casadi_function import to_casadi
from loftline.export.fmu import Fmu, to_fmu
from loftline.export.jsbsim_tables import to_jsbsim
from loftline.export.scipy_model import ScipyModel, ScipyTerm
from loftline.export.scipy_terms import to_scipy, to_scipy_module

__all__ = [
    "CFiles",
    "Fmu",
    "ScipyModel",
    "ScipyTerm",
    "to_c",
    "to_casadi",
    "to_fmu",
    "to_jsbsim",
    "to_scipy",
    "to_scipy_module",
]
