"""From raw sensor signals to the samples that a model learns from. See docs/conditioning.md."""

from loftline.conditioning.actuators import Actuators
from loftline.conditioning.conditioner import Conditioner
from loftline.conditioning.pace import Pace, Paces, longest_step, require_seconds
from loftline.conditioning.rows import check_rows, raw_row

__all__ = ["Actuators", "Conditioner", "Pace", "Paces", "check_rows", "longest_step", "raw_row", "require_seconds"]
