"""From raw sensor signals to the samples that a model learns from. See docs/conditioning.md."""

from loftline.conditioning.actuators import Actuators
from loftline.conditioning.conditioner import Conditioner
from loftline.conditioning.pace import Pace, Paces, longest_step

__all__ = ["Actuators", "Conditioner", "Pace", "Paces", "longest_step"]
