"""What a fitted model remembers of its fit, so that the same log need not be described twice."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from loftline.logs.options import LogOptions
from loftline.logs.verdict import Score

if TYPE_CHECKING:
    from loftline.model import Model

FINGERPRINT_BYTES = 1 << 20


class FitRecord(msgspec.Struct, frozen=True):
    logs: list[str]  # fingerprints: a model that is passed on gives away no path
    options: LogOptions
    samples: int
    scores: list[Score]


def remember(model: "Model", paths: Sequence[Path], options: LogOptions, scores: list[Score]) -> None:
    record = FitRecord(_fingerprints(paths), options, model.samples, scores)
    model.notes["fit"] = msgspec.json.decode(msgspec.json.encode(record))


def recall(model: "Model", paths: Sequence[Path], given: LogOptions) -> tuple[LogOptions, list[Score]]:
    """For the logs of the fit, its options unless others are given; and its scores, while they still apply."""
    try:
        record = msgspec.convert(model.notes.get("fit"), FitRecord)
    except msgspec.ValidationError:  # learnt online, or fitted in Python
        return given, []
    if record.logs != _fingerprints(paths) or given not in (LogOptions(), record.options):
        return given, []
    return record.options, record.scores if record.samples == model.samples else []


def _fingerprints(paths: Sequence[Path]) -> list[str]:
    prints = []
    for path in paths:
        with path.open("rb") as file:
            prints.append(f"{path.stat().st_size}-{zlib.crc32(file.read(FINGERPRINT_BYTES)):08x}")
    return sorted(prints)
