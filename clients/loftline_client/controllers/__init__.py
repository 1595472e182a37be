"""Controllers that invert a Loftline model, with their allocation and excitation. See docs/controllers.md."""

from loftline_client.controllers.allocation import allocate
from loftline_client.controllers.inversion import Reply
from loftline_client.controllers.multirotor import MultirotorIndi
from loftline_client.controllers.wing import Indi, Ndi
from loftline_client.excitation import Excitation

__all__ = ["Excitation", "Indi", "MultirotorIndi", "Ndi", "Reply", "allocate"]
