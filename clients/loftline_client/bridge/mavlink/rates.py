"""How often each needed message arrives, on the vehicle's clock, and whether that is enough."""

from collections import Counter

from loftline_client.bridge.mavlink.subscription import Subscription

WINDOW_S = 5.0  # over which rates are counted: long enough to see a message of 1 Hz several times
# Of outputs and controls. An airframe answers its controls at 1 to 3 Hz, and a cycle takes several samples to see.
LEAST_RATE_HZ = 10.0
ADVICE = "Use a faster link, such as USB or a companion computer, or fit the onboard log instead"


class Rates:
    def __init__(self, subscription: Subscription) -> None:
        self._subscription, self._counts = subscription, Counter[str]()
        self._since: float | None = None

    def count(self, group: str, t: float) -> None:
        self._counts[group] += 1
        self._since = t if self._since is None else self._since

    def measure(self, now: float, least_span: float = WINDOW_S) -> dict[str, float] | None:
        """Each group's messages a second since the last measurement, once enough time has passed."""
        if self._since is None or (span := now - self._since) < least_span:
            return None
        counts, self._counts, self._since = self._counts, Counter(), now
        return {group: counts[group] / span for group in self._subscription.groups}

    def verdict(self, rates: dict[str, float]) -> str:
        if missing := [group for group, rate in rates.items() if not rate]:
            return f"No row can be made without {', '.join(missing)}"
        # A stream at exactly the least rate counts a little under it, as the window falls.
        if any(rates[group] + 1 / WINDOW_S < LEAST_RATE_HZ for group in self._subscription.moving):
            return (
                "The rates are too low to identify anything: outputs and controls need at least "
                f"{LEAST_RATE_HZ:g} Hz, so do not trust this model. {ADVICE}"
            )
        return "The rates are high enough"
