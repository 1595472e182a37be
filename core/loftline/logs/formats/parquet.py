"""Parquet files, read with Arrow."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from loftline.arrays import Floats
from loftline.logs.channels import Channel, Progress, labelled
from loftline.logs.formats.csv_cells import STAMP, as_numbers, to_numbers
from loftline.logs.formats.damage import reading_as
from loftline.logs.formats.dates import days_of, seconds_since_midnight


class ParquetLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._columns: dict[Channel, str] = {}
        with reading_as("Parquet"), pq.ParquetFile(path) as file:
            schema = file.schema_arrow
            texts = [field.name for field in schema if _is_text(field.type)]
            first = next(file.iter_batches(1, columns=texts), None) if texts else None
        stamps = [name for name in texts if first and re.match(STAMP, first[name][0].as_py() or "")]
        self._date = next((field.name for field in schema if pa.types.is_date(field.type)), None)
        units = [(field.metadata or {}).get(b"unit", b"").decode(errors="replace") for field in schema]
        for field, channel in zip(schema, labelled(schema.names, units), strict=True):
            kind = field.type
            if hasattr(kind, "unit") or field.name in stamps:
                self._columns[replace(channel, unit="s", clock=True)] = field.name
            else:
                number = pa.types.is_decimal(kind) or (pa.types.is_primitive(kind) and not pa.types.is_temporal(kind))
                self._columns[replace(channel, text=not number)] = field.name
        self.channels = list(self._columns)
        self.notes: list[str] = []

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        arrays = []
        with reading_as("Parquet"), pq.ParquetFile(self._path) as file:
            for channel in channels:
                column = file.read([self._columns[channel]]).column(0)
                if _is_text(column.type):
                    arrays.append(to_numbers(column, ".")[0])
                else:
                    arrays.append(np.full(len(column), np.nan) if channel.text else as_numbers(column))
                if pa.types.is_time(column.type):
                    dates = file.read([self._date]).column(0).cast(pa.string()) if self._date else None
                    days = None if dates is None else days_of(dates.dictionary_encode())
                    arrays[-1] = seconds_since_midnight(arrays[-1], days)
                progress(len(arrays) / len(channels))
        return arrays


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))
