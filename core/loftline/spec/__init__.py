"""The model spec: which inputs there are, and which terms make up each output."""

from loftline.spec.linear import linear_spec
from loftline.spec.reader import SpecSource, read_spec
from loftline.spec.schema import Axis, Conditioning, Derived, Input, Learning, Output, RigidBody, Spec, Term

__all__ = [
    "Axis",
    "Conditioning",
    "Derived",
    "Input",
    "Learning",
    "Output",
    "RigidBody",
    "Spec",
    "SpecSource",
    "Term",
    "linear_spec",
    "read_spec",
]
