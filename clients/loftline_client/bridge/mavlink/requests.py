"""All that the bridge ever sends: its heartbeat, and requests for a message's rate. Neither can move a vehicle."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from loftline_client.bridge.mavlink.dialect import mavlink

# Not 255, and not of a ground station's type: autopilots watch those heartbeats, and a failsafe acts when they stop.
OWN_SYSTEM, OWN_COMPONENT = 151, mavlink.MAV_COMP_ID_USER1
HEARTBEAT_SECONDS = 1.0  # MAVLink's usual period
ACK_SECONDS = 0.5  # a slow radio's round trip, after which a request counts as lost
TRIES = 3  # of each request, since some autopilots never answer


class Requests:
    """An acknowledgement does not name the message that was asked for, so one request is outstanding at a time."""

    def __init__(self, rate: float, report: Callable[[str], object]) -> None:
        self._interval, self._report = round(1e6 / rate), report
        self._link = mavlink.MAVLink(None, OWN_SYSTEM, OWN_COMPONENT)
        self._queue = deque[tuple[Any, int]]()  # each kind of message, and its tries so far
        self._outstanding: tuple[Any, int] | None = None
        self._refused: set[Any] = set()
        self._asked = self._beaten = -math.inf

    def ask(self, kinds: Iterable[Any]) -> None:
        known = {kind for kind, _ in self._queue} | self._refused
        if self._outstanding:
            known.add(self._outstanding[0])
        self._queue += [(kind, 0) for kind in dict.fromkeys(kinds) if kind not in known]

    def acknowledge(self, ack: Any) -> None:
        ours = ack.target_system in (0, OWN_SYSTEM) and ack.target_component in (0, OWN_COMPONENT)
        if not (ours and ack.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL and self._outstanding):
            return
        if ack.result in (mavlink.MAV_RESULT_TEMPORARILY_REJECTED, mavlink.MAV_RESULT_IN_PROGRESS):
            return
        (kind, _), self._outstanding = self._outstanding, None
        if ack.result != mavlink.MAV_RESULT_ACCEPTED:
            self._refused.add(kind)
            result = getattr(mavlink.enums["MAV_RESULT"].get(ack.result), "name", ack.result)
            self._report(f"The autopilot refused a rate for {kind.msgname} ({result}): set it in its parameters")

    def due(self, now: float, system: int, component: int, version_1: bool) -> Iterator[bytes]:
        """The packets to send now."""
        if now - self._beaten >= HEARTBEAT_SECONDS:
            self._beaten = now
            role = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID
            yield self._pack(self._link.heartbeat_encode(*role, 0, 0, mavlink.MAV_STATE_ACTIVE), version_1)
        if self._outstanding and now - self._asked >= ACK_SECONDS:
            (kind, tries), self._outstanding = self._outstanding, None
            if tries + 1 < TRIES:
                self._queue.append((kind, tries + 1))
        if self._queue and not self._outstanding:
            self._outstanding, self._asked = self._queue.popleft(), now
            kind, tries = self._outstanding
            command = mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, tries, kind.id, self._interval, 0, 0, 0, 0, 0
            yield self._pack(self._link.command_long_encode(system, component, *command), version_1)

    def _pack(self, message: Any, version_1: bool) -> bytes:
        packet = bytes(message.pack(self._link, version_1))
        self._link.seq = (self._link.seq + 1) % 256
        return packet
