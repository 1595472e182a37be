"""What the learner reports, which the model turns into events."""

from typing import NamedTuple


class Finding(NamedTuple):
    kind: str
    outputs: list[int]
    control: int | None
    gain: float | None
    revision: bool = False  # it replaces the last finding about the system
