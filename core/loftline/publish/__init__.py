"""Immutable, numbered versions of a model, and their evaluation."""

from loftline.publish.publisher import Publisher
from loftline.publish.readout import Readout
from loftline.publish.version import Out, Version

__all__ = ["Out", "Publisher", "Readout", "Version"]
