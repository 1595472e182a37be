"""The vehicle's boot clock, as its messages show it."""

from collections.abc import Callable

from loftline.logs.formats.stamps import LONGEST_TRANSIT_S
from loftline_client.bridge.mavlink.subscription import Reading

WRAP_S = 2**32 * 1e-6
UNIX_TIME_S = 1e9  # MAVLink lets `time_usec` be either clock, and says to tell them apart by size
WITNESSES = 3  # stamps in a row on another clock, before we follow it: one or two may be stragglers
MOST_DOUBTED = 100  # readings kept meanwhile


class VehicleClock:
    """Gives each reading its time. A message with no stamp on the boot clock is timed by its arrival.

    `place` is given each reading that has a time, and `restart` the old and new times when the clock jumps.
    """

    def __init__(self, place: Callable[[Reading, float], None], restart: Callable[[float, float], None]) -> None:
        self._place, self._restart = place, restart
        self.now: float | None = None  # the newest stamp
        self.stamped: set[str] = set()  # the groups whose stamps have been on this clock
        self._heard = 0.0  # when the newest stamp arrived
        self._doubted: list[Reading] = []

    def take(self, reading: Reading) -> None:
        boot_time = reading.clock == "time_boot_ms" or 0 < reading.stamp < UNIX_TIME_S
        if self.now is None:
            if not boot_time or reading.wraps:
                return
            self.now, self._heard = reading.stamp, reading.arrival
        expected = self.now + max(reading.arrival - self._heard, 0.0)
        t = reading.stamp + reading.wraps * WRAP_S * round((expected - reading.stamp) / WRAP_S)
        if boot_time and self.now - LONGEST_TRANSIT_S <= t <= expected + LONGEST_TRANSIT_S:
            self.stamped.add(reading.group)
            if not reading.wraps and t >= self.now:
                self.now, self._heard, self._doubted = t, reading.arrival, []
            self._place(reading, t)
        elif self._doubted or reading.clock == "time_boot_ms" or reading.group in self.stamped:
            self._doubt(reading, self.now)
        else:
            self._place(reading, expected)

    def _doubt(self, reading: Reading, now: float) -> None:
        self._doubted = [*self._doubted[-MOST_DOUBTED:], reading]
        keepers = [r for r in self._doubted if not r.wraps and (r.clock == "time_boot_ms" or r.group in self.stamped)]
        last = list({r.stamp: r for r in keepers}.values())[-WITNESSES:]  # a stamp that is stuck is no clock
        if len(last) < WITNESSES:
            return
        first = min(last, key=lambda r: r.stamp)
        if max(r.stamp for r in last) - first.stamp <= LONGEST_TRANSIT_S + last[-1].arrival - last[0].arrival:
            self._restart(now, first.stamp)
            since = self._doubted[self._doubted.index(last[0]) :]
            self._doubted, self.now, self._heard = [], first.stamp, first.arrival
            for each in since:
                self.take(each)
