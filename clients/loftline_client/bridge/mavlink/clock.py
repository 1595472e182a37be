"""The vehicle's boot clock, as its messages show it."""

from collections.abc import Callable

from loftline.logs.formats.stamps import LONGEST_TRANSIT_S
from loftline_client.bridge.mavlink.subscription import Reading

WRAP_S = 2**32 * 1e-6  # after which 32 bits of microseconds start again
UNIX_TIME_S = 1e9  # MAVLink lets `time_usec` be either clock, and says to tell them apart by size
CONFIRMING_STAMPS = 3  # stamps in a row on another clock, before we follow it: one or two may be stragglers
MOST_OUTLIERS = 100  # readings kept meanwhile


class VehicleClock:
    """Gives each reading its time. A message with no stamp on the boot clock is timed by its arrival.

    `place` is given each reading that has a time, and `restart` the old and new times when the clock jumps.
    """

    def __init__(self, place: Callable[[Reading, float], None], restart: Callable[[float, float], None]) -> None:
        self._place, self._restart = place, restart
        self.now: float | None = None  # the newest stamp
        self.stamped: set[str] = set()  # the groups whose stamps have been on this clock
        self._heard = 0.0  # when the newest stamp arrived
        self._outliers: list[Reading] = []  # since the last reading that was on this clock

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
                self.now, self._heard, self._outliers = t, reading.arrival, []
            self._place(reading, t)
        elif self._outliers or self._keeps_boot_time(reading):
            self._hold_outlier(reading, self.now)
        else:
            self._place(reading, expected)

    def _keeps_boot_time(self, reading: Reading) -> bool:
        return reading.clock == "time_boot_ms" or reading.group in self.stamped

    def _hold_outlier(self, reading: Reading, now: float) -> None:
        """Once enough of them agree with each other, theirs is the clock."""
        self._outliers = [*self._outliers[-MOST_OUTLIERS:], reading]
        # By stamp, since one that is stuck is no clock.
        distinct = {each.stamp: each for each in self._outliers if self._keeps_boot_time(each) and not each.wraps}
        last = list(distinct.values())[-CONFIRMING_STAMPS:]
        if len(last) < CONFIRMING_STAMPS:
            return
        first = min(last, key=lambda r: r.stamp)
        if max(r.stamp for r in last) - first.stamp <= LONGEST_TRANSIT_S + last[-1].arrival - last[0].arrival:
            self._restart(now, first.stamp)
            since = self._outliers[self._outliers.index(last[0]) :]
            self._outliers, self.now, self._heard = [], first.stamp, first.arrival
            for each in since:
                self.take(each)
