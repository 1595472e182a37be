"""Which of the systems on a link is ours."""

import math
from collections.abc import Callable
from typing import Any

from loftline_client.bridge.listener import Sender
from loftline_client.bridge.mavlink.dialect import mavlink

MOVED_SECONDS = 1.5  # of silence, longer than a heartbeat's period, after which it may speak from another address
MOST_NAMED = 32  # other vehicles


class Vehicle:
    """The first autopilot heard, or that of `system`. Two vehicles often share an ID, so its address counts too."""

    def __init__(self, system: int | None, report: Callable[[str], object]) -> None:
        self._wanted, self._report, self._named = system, report, set[tuple[int, Sender]]()
        self.ids: tuple[int, int] | None = None  # its system and component
        self.address: Sender = ("", 0)
        self.version_1, self.heard = False, -math.inf

    def claims(self, message: Any, sender: Sender, arrival: float) -> bool:
        """Only a heartbeat says what a component is: the standard forbids telling that from its ID."""
        ids = system, _ = message.get_srcSystem(), message.get_srcComponent()
        autopilot = (
            isinstance(message, mavlink.MAVLink_heartbeat_message)
            and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID
            and message.type != mavlink.MAV_TYPE_GCS
        )
        if self.ids is None and autopilot and self._wanted in (None, system):
            self.ids = ids
            self._report(f"Following system {system} at {sender[0]}:{sender[1]}")
        if ids == self.ids and (sender == self.address or arrival - self.heard > MOVED_SECONDS):
            self.address, self.heard = sender, arrival
            self.version_1 = message.get_msgbuf()[0] == mavlink.PROTOCOL_MARKER_V1
            return True
        if autopilot and (system, sender) not in self._named and len(self._named) < MOST_NAMED:
            self._named.add((system, sender))
            self._report(f"Ignoring system {system} at {sender[0]}:{sender[1]}. Choose a vehicle with --system")
        return False
