"""How a log's channels become a spec's inputs and outputs."""

import math
from dataclasses import dataclass, field

from loftline.arrays import Flags, Floats
from loftline.logs.channels import LogError


@dataclass(frozen=True)
class LogOptions:
    channels: dict[str, str] = field(default_factory=dict)  # by the spec's name, where the log's differs
    units: dict[str, str] = field(default_factory=dict)  # by the spec's name: the unit that the log holds
    time: str | None = None
    time_unit: str | None = None
    start: float | None = None  # seconds on the log's clock
    end: float | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise LogError(f"--decimal is {self.decimal!r}; it must be . or ,")
        if not self.window[0] < self.window[1]:
            raise LogError(f"--start {self.window[0]:g} must come before --end {self.window[1]:g}")

    @property
    def window(self) -> tuple[float, float]:
        return -math.inf if self.start is None else self.start, math.inf if self.end is None else self.end

    @property
    def windowed(self) -> bool:
        return (self.start, self.end) != (None, None)

    def in_window(self, t: Floats) -> Flags:
        return (t >= self.window[0]) & (t <= self.window[1])
