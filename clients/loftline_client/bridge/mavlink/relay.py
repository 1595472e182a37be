"""The loop between an autopilot's telemetry and a link."""

import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from loftline.errors import InputError
from loftline.logs.options import LogOptions
from loftline.spec import Spec
from loftline_client.bridge.listener import Arrival, Listener, Sender
from loftline_client.bridge.mavlink.clock import VehicleClock
from loftline_client.bridge.mavlink.dialect import mavlink
from loftline_client.bridge.mavlink.rates import WINDOW_S, Rates
from loftline_client.bridge.mavlink.requests import Requests
from loftline_client.bridge.mavlink.rows import Rows
from loftline_client.bridge.mavlink.subscription import Reading, Subscription
from loftline_client.bridge.mavlink.vehicle import Vehicle
from loftline_client.errors import Backlog
from loftline_client.link import Link

REORDER_S = 0.2  # on the vehicle's clock: how long a row waits for messages that were overtaken
BATCH_S = 0.05  # between batches of rows
IDLE_SECONDS = 1.0  # of silence, after which rows wait no longer
SHORTEST_RUN_S = 1.0  # whose rates are judged, if it ends before a whole window
MOST_RATE_HZ = 1000.0  # time_boot_ms cannot tell faster messages apart
MOST_SENDERS = 64  # whose unfinished messages are kept


class MavlinkBridge(Listener):
    """Feeds a model from one vehicle. It asks for each needed message at `rate` Hz, or with None sends nothing."""

    COUNTED = "MAVLink"
    SUCCESS = "rows sent"

    def __init__(
        self,
        spec: Spec,
        host: str = "127.0.0.1",
        port: int = 14550,
        *,
        options: LogOptions | None = None,
        system: int | None = None,
        rate: float | None = 50.0,
        senders: Sequence[str] = (),
        report: Callable[[str], object] = print,
    ) -> None:
        if rate is not None and not 1 <= rate <= MOST_RATE_HZ:
            raise InputError(f"the rate is {rate:g}; it must be from 1 to {MOST_RATE_HZ:g} Hz")
        self.subscription = Subscription(spec, options)
        super().__init__(host, port, senders, report)
        self._inputs, self._rate = len(spec.inputs), rate or 0.0
        self._vehicle, self._requests = Vehicle(system, report), Requests(rate, report) if rate else None
        self._clock = VehicleClock(self._place, self._restart)
        self._parser = lru_cache(MOST_SENDERS)(_new_parser)
        self._verdict, self._unstamped = "", set[str]()
        self._begin()

    def run(self, link: Link) -> None:
        """Until `stop`."""
        self._link, self._placed = link, time.monotonic()
        with self._listening() as arrivals:
            for arrival in arrivals:
                if arrival is not None:
                    self._read(arrival)
                self._tend(arrival.time if arrival else time.monotonic())
        self._finish()

    def _begin(self) -> None:
        self._rows, self._rates, self._fed = Rows(self.subscription), Rates(self.subscription), -math.inf
        if self._requests:
            self._requests.ask(self.subscription.kinds.values())

    def _finish(self) -> None:
        self._feed(math.inf, patient=False)
        if self._clock.now is not None and not self._verdict:
            self._judge(self._clock.now, SHORTEST_RUN_S)

    def _restart(self, old: float, new: float) -> None:
        """A reboot forgets the rates that were asked for."""
        self._finish()
        self._begin()
        if new < old:
            self._note("reboots")
            self._report(f"The vehicle rebooted: its clock went from {old:.1f} s to {new:.1f} s")

    def _read(self, arrival: Arrival) -> None:
        for message in self._parser(arrival.sender).parse_buffer(arrival.packet) or ():
            if isinstance(message, mavlink.MAVLink_bad_data):
                self._note("messages damaged", f"{message.reason}, from {arrival.sender[0]}")
            elif isinstance(message, mavlink.MAVLink_unknown):
                continue
            elif not self._vehicle.claims(message, arrival.sender, arrival.time):
                self._note("messages ignored")
            elif self._requests and isinstance(message, mavlink.MAVLink_command_ack_message):
                self._requests.acknowledge(message)
            elif reading := self.subscription.read(message, arrival.time):
                self._clock.take(reading)

    def _place(self, reading: Reading, t: float) -> None:
        fault, self._placed = None, reading.arrival
        if reading.group in self.subscription.groups:
            if reading.group not in self._clock.stamped | self._unstamped:
                self._unstamped.add(reading.group)
                self._report(f"{reading.group} has no time since boot, so it is timed by its arrival")
            if fault := self._rows.add(reading, t):
                self._note(f"messages {fault}")
        if fault != "repeated":
            self._rates.count(reading.group, t)
        if (now := self._clock.now) is not None and now - self._fed >= BATCH_S:
            self._fed = now
            self._feed(now - REORDER_S)
            self._judge(now, WINDOW_S)

    def _tend(self, now: float) -> None:
        vehicle, idle = self._vehicle, now - self._placed
        if self._requests and vehicle.ids and now - vehicle.heard < WINDOW_S:
            for packet in self._requests.due(time.monotonic(), *vehicle.ids, vehicle.version_1):
                self._send(packet, vehicle.address)
        if idle > IDLE_SECONDS and self._fed > -math.inf:
            self._fed = -math.inf
            self._feed(math.inf)
        if idle > WINDOW_S:
            self._placed = now
            if self._requests:
                self._requests.ask(self.subscription.kinds.values())
            awaited = ", ".join(self.subscription.kinds) if vehicle.ids else "an autopilot's heartbeat"
            self._say(f"Waiting for {awaited}")

    def _feed(self, until: float, patient: bool = True) -> None:
        t, table, incomplete = self._rows.take(until, patient)
        if incomplete:
            self._note("rows without a value", count=incomplete)
        try:
            if len(t):
                self._link.send(table[:, : self._inputs], table[:, self._inputs :], t)
                self._note(self.SUCCESS, count=len(t))
        except Backlog as error:
            self._note("rows dropped", str(error), len(t))

    def _judge(self, now: float, least_span: float) -> None:
        if (rates := self._rates.measure(now, least_span)) is None:
            return
        self._say(self._rates.verdict(rates), ", ".join(f"{group} {rate:.3g} Hz" for group, rate in rates.items()))
        if self._requests:  # a ground station may have set them back
            self._requests.ask(self.subscription.kinds[group] for group, rate in rates.items() if rate < self._rate / 2)

    def _say(self, verdict: str, figures: str = "") -> None:
        if verdict != self._verdict:
            self._verdict = verdict
            self._report(f"{verdict}. Arriving: {figures}" if figures else verdict)


def _new_parser(_sender: Sender) -> Any:
    """One for each sender, since a serial-to-UDP adapter may split a message between packets."""
    parser = mavlink.MAVLink(None)
    parser.robust_parsing = True
    return parser
