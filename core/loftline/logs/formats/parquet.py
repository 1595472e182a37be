"""Parquet files, read with Arrow."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from loftline.arrays import Floats
from loftline.logs.channels import Channel, Progress, labelled
from loftline.logs.formats.csv_cells import as_numbers
from loftline.logs.formats.damage import reading_as


class ParquetLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._columns: dict[Channel, str] = {}
        with reading_as("Parquet"), pq.ParquetFile(path) as file:
            schema = file.schema_arrow
        units = [(field.metadata or {}).get(b"unit", b"").decode(errors="replace") for field in schema]
        for field, channel in zip(schema, labelled(schema.names, units), strict=True):
            kind = field.type
            if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
                self._columns[replace(channel, unit="s")] = field.name
            else:
                number = pa.types.is_decimal(kind) or (pa.types.is_primitive(kind) and not pa.types.is_temporal(kind))
                self._columns[replace(channel, text=not number)] = field.name
        self.channels = list(self._columns)
        self.notes: list[str] = []

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        arrays = []
        with reading_as("Parquet"), pq.ParquetFile(self._path) as file:
            for channel in channels:
                arrays.append(as_numbers(file.read([self._columns[channel]]).column(0)))
                progress(len(arrays) / len(channels))
        return arrays
