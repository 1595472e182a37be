"""Spline models that learn from a stream of samples and serve smooth values and Jacobians."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loftline.errors import InputError, LoftlineError, ModelFileError, NewerFormatError, SpecError
from loftline.spec import Spec, read_spec

if TYPE_CHECKING:
    from loftline import dab
    from loftline.density import SparseGridDensity
    from loftline.model import Model, load
    from loftline.selection import select

__all__ = [
    "InputError",
    "LoftlineError",
    "Model",
    "ModelFileError",
    "NewerFormatError",
    "SparseGridDensity",
    "Spec",
    "SpecError",
    "dab",
    "load",
    "read_spec",
    "select",
]

# These load Numba, which clients that only need specs and errors must not pay for.
_COMPILED = {
    "Model": "loftline.model",
    "load": "loftline.model",
    "SparseGridDensity": "loftline.density",
    "select": "loftline.selection",
}


def __getattr__(name: str) -> Any:
    if name == "dab":
        return import_module("loftline.dab")
    if name not in _COMPILED:
        raise AttributeError(f"module 'loftline' has no attribute {name!r}")
    return getattr(import_module(_COMPILED[name]), name)
