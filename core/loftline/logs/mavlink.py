"""MAVLink's fields as channels. A telemetry log and a live link name them alike, so one spec serves both."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from loftline.logs.channels import Channel, instance_channel

BOOT_CLOCKS = {"time_boot_ms": 1e-3, "time_boot_us": 1e-6, "time_usec": 1e-6, "usec": 1e-6}  # seconds a count
_MOST_KINDS = 4096  # of message and instance, whose channels are remembered


class Field(NamedTuple):
    name: str
    element: int | None  # of an array
    offset: int  # in the payload
    dtype: np.dtype[Any]


def payload_fields(kind: Any) -> dict[str, Field]:
    """Where each field of one of pymavlink's message classes lies. Text is one field, and an array one an element."""
    types, fields, offset = dict(zip(kind.fieldnames, kind.fieldtypes, strict=True)), {}, 0
    for name, length in zip(kind.ordered_fieldnames, kind.array_lengths, strict=True):
        spelt = {"char": f"S{length or 1}", "float": "float32"}.get(types[name], types[name].partition("_")[0])
        dtype = np.dtype(spelt).newbyteorder("<")
        for element in range(length) if length and dtype.kind != "S" else (None,):
            fields[name if element is None else f"{name}[{element}]"] = Field(name, element, offset, dtype)
            offset += dtype.itemsize
    return fields


@lru_cache(maxsize=_MOST_KINDS)
def channels_of(kind: Any, instance: int | str = 0) -> dict[Channel, Field]:
    """Instance 0 needs no number: `RAW_IMU.xgyro`, `RAW_IMU[1].xgyro`, `NAMED_VALUE_FLOAT[lift].value`."""
    return {
        instance_channel(kind.msgname, instance, 1, label, kind.fieldunits_by_name.get(field.name)): field
        for label, field in payload_fields(kind).items()
        if field.dtype.kind != "S" and field.name != kind.instance_field
    }


def message_values(message: Any) -> dict[Channel, float]:
    """One pymavlink message's numbers. Messages of one kind and instance give the same `Channel` objects."""
    kind: Any = type(message)
    if not hasattr(kind, "fieldunits_by_name"):  # damaged, or of an unknown kind
        return {}
    instance = getattr(message, kind.instance_field) if kind.instance_field else 0
    values = {}
    for channel, field in channels_of(kind, instance).items():
        value = getattr(message, field.name)
        values[channel] = float(value if field.element is None else value[field.element])
    return values
