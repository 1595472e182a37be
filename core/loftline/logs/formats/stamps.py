"""One clock for messages that each have a time of arrival, and may carry their sender's stamp too."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints

LONGEST_TRANSIT_S = 2.0  # a stamp that lies further from its message's arrival is on some other clock


class Reference(NamedTuple):
    """The messages whose stamps set the clock. Links deliver in bursts, and a simulator need not keep real time."""

    order: Ints  # anything that grows through the log
    arrivals: Floats
    stamps: Floats

    def at(self, order: Ints, arrivals: Floats) -> Floats:
        """What the sender's clock read at other arrivals."""
        last = np.maximum(np.searchsorted(self.order, order, "right") - 1, 0)
        return np.asarray(self.stamps[last] + (arrivals - self.arrivals[last]))


def agree(stamps: Floats, t: Floats) -> bool:
    """Whether a message's own stamps run, and on the same clock as `t`."""
    return bool(np.ptp(stamps) > 0 and np.median(np.abs(stamps - t)) < LONGEST_TRANSIT_S)
