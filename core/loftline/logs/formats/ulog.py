"""PX4 ULog files, read with pyulog."""

import io
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from loftline.arrays import Floats
from loftline.errors import needs_extra
from loftline.logs.channels import Channel, Progress, instance_channel, loose, matching
from loftline.logs.formats.damage import reading_as
from loftline.logs.formats.px4 import is_padding, px4_unit

with needs_extra("logs"):
    from pyulog import ULog


class Px4Log:
    """Only the topics that hold the `wanted` channels are loaded. If one is absent all are, for the error to list."""

    def __init__(self, path: Path, wanted: Sequence[str] = ()) -> None:
        self._path = path
        known = self._parse(parse_header_only=True).message_formats if wanted else ()
        self._load([topic for topic in known if any(loose(name).startswith(loose(topic)) for name in wanted)])
        if not all(matching(self.channels, name) for name in wanted):
            self._load([])

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value too
            return [self._arrays[channel].astype(np.float64) for channel in channels]

    def _parse(self, **options: Any) -> Any:
        with reading_as("a ULog"), self._path.open("rb") as file, redirect_stdout(io.StringIO()):
            return ULog(file, **options)

    def _load(self, topics: list[str]) -> None:
        log = self._parse(message_name_filter_list=topics or None)
        instances = Counter(topic.name for topic in log.data_list)
        self._arrays = {
            instance_channel(one.name, one.multi_id, instances[one.name], field, px4_unit(one.name, field)): values
            for one in log.data_list
            for field, values in one.data.items()
            if not is_padding(field)
        }
        self.channels = list(self._arrays)
        self.notes = ["parts of the file are damaged, and were passed over"] if log.file_corruption else []
