"""What a fitted model remembers of its fit, so that the same log need not be described twice."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from loftline.arrays import Floats
from loftline.logs.formats import files_of
from loftline.logs.lag import derivative_std
from loftline.logs.options import LogOptions
from loftline.logs.samples import Samples
from loftline.logs.verdict import Score

if TYPE_CHECKING:
    from loftline.logs.fitting import LogFit
    from loftline.model import Model

FINGERPRINT_BYTES = 1 << 20  # with its size, enough to tell one log from another
PROBES = 7  # points at which a model shows that it still answers as it did when it was fitted
SAME_ANSWER = 1e-9  # of the largest: another processor's rounding


class FitRecord(msgspec.Struct, frozen=True):
    logs: list[str]  # fingerprints: a model that is passed on gives away no path
    options: LogOptions
    samples: int
    scores: list[Score]
    answers: list[float] = []  # a reset or a rollback changes them, but not the count of samples
    lag_stds: dict[str, float] = {}
    lag_effect: list[list[float]] = []  # what those add to each derivative's standard deviation
    aliased: list[tuple[int, float]] = []  # inputs that were logged too slowly, with their rates
    units: dict[str, str] = {}  # of the sources for which the spec gives none


def remember(fitted: "LogFit", samples: Samples, paths: Sequence[Path], options: LogOptions) -> None:
    model, lags = fitted.model, fitted.lags
    record = FitRecord(
        logs=_fingerprints(paths),
        options=options,
        samples=model.samples,
        scores=fitted.scores,
        answers=_answers(model).tolist(),
        lag_stds={lag.name: lag.std for lag in lags},
        lag_effect=derivative_std(lags).tolist() if any(lag.effect for lag in lags) else [],
        aliased=list(samples.aliased.items()),
        units=samples.units,
    )
    model.notes["fit"] = msgspec.json.decode(msgspec.json.encode(record))


def recall(model: "Model", paths: Sequence[Path], given: LogOptions) -> tuple[LogOptions, FitRecord | None]:
    """For the logs of the fit, its options unless others are given; and what of its record still applies."""
    try:
        record = msgspec.convert(model.notes.get("fit"), FitRecord)
    except msgspec.ValidationError:  # learnt online, or fitted in Python
        return given, None
    same_rows = record.logs == _fingerprints(paths) and given in (LogOptions(), record.options)
    answers = _answers(model)
    rounding = SAME_ANSWER * np.abs(answers).max()
    changed = any(abs(then - now) > rounding for then, now in zip(record.answers, answers, strict=False))
    if changed or record.samples != model.samples:
        record = FitRecord(record.logs, record.options, record.samples, [], units=record.units)
    return (record.options, record) if same_rows else (given, msgspec.structs.replace(record, scores=[]))


def _answers(model: "Model") -> Floats:
    low, high = np.array([(entry.low, entry.high) for entry in model.spec.inputs]).T
    return model.evaluate(np.linspace(low, high, PROBES)).value.ravel()


def _fingerprints(paths: Sequence[Path]) -> list[str]:
    prints = []
    for path in (file for log in paths for file in files_of(log)):
        with path.open("rb") as file:
            prints.append(f"{path.stat().st_size}-{zlib.crc32(file.read(FINGERPRINT_BYTES)):08x}")
    return sorted(prints)
