"""A Functional Mock-up Unit, for FMI 2 or 3: the C export behind the standard's functions."""

from loftline.export.fmu.archive import Fmu, to_fmu

__all__ = ["Fmu", "to_fmu"]
