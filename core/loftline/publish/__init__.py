"""Immutable, numbered versions of a model, and their evaluation."""

from loftline.publish.publisher import Publisher
from loftline.publish.readout import Readout
from loftline.publish.version import Version
from loftline.results import Out

__all__ = ["Out", "Publisher", "Readout", "Version"]
