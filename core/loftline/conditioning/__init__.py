"""From raw sensor signals to the samples that a model learns from. See docs/conditioning.md."""

from loftline.conditioning.actuators import Actuators
from loftline.conditioning.conditioner import Conditioner, rise_time

__all__ = ["Actuators", "Conditioner", "rise_time"]
