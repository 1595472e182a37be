"""PX4 ULog files, read with pyulog."""

import io
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from loftline.arrays import Floats
from loftline.errors import needs_extra
from loftline.logs.channels import Channel, Progress, instance_channel
from loftline.logs.formats.damage import reading_as

with needs_extra("logs"):
    from pyulog import ULog

# The format stores no units. These are fixed by PX4's message definitions.
_UNITS = {
    "sensor_combined.gyro_rad": "rad/s",
    "sensor_combined.accelerometer_m_s2": "m/s^2",
    "vehicle_acceleration.xyz": "m/s^2",
    "vehicle_angular_velocity.xyz": "rad/s",
    "vehicle_angular_velocity.xyz_derivative": "rad/s^2",
    "vehicle_angular_acceleration.xyz": "rad/s^2",
}


class Px4Log:
    def __init__(self, path: Path) -> None:
        with reading_as("a ULog"), path.open("rb") as file, redirect_stdout(io.StringIO()):
            log = ULog(file)
        instances = Counter(topic.name for topic in log.data_list)
        self._arrays = {}
        for topic in log.data_list:
            for field, values in topic.data.items():
                if not field.startswith("_padding"):
                    unit = "us" if field.startswith("timestamp") else _UNITS.get(f"{topic.name}.{field.split('[')[0]}")
                    channel = instance_channel(topic.name, topic.multi_id, instances[topic.name], field, unit)
                    self._arrays[channel] = values
        self.channels = list(self._arrays)
        self.notes = ["parts of the file are damaged, and were passed over"] if log.file_corruption else []

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value too
            return [self._arrays[channel].astype(np.float64) for channel in channels]
