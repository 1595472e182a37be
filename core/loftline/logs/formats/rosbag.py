"""ROS 1 bags, ROS 2 bags and their MCAP and SQLite files, read with rosbags."""

import dataclasses
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.errors import needs_extra
from loftline.logs.channels import Channel, LogError, Progress, read_by_group
from loftline.logs.formats.damage import reading_as
from loftline.logs.formats.px4 import px4_unit
from loftline.logs.formats.stamps import LONGEST_TRANSIT_S, Reference, agree

with needs_extra("logs"):
    from rosbags.highlevel import AnyReader, AnyReaderError
    from rosbags.typesys import Stores, get_typestore

MOST_ELEMENTS = 64  # a longer array is an image, a scan or a path, and no set of channels
PEEKED_MESSAGES = 16  # of each topic, since an array may start empty
_HEAD_BYTES = 64  # an MCAP file has named its profile by then
_SUFFIXES = {b"#ROS": ".bag", b"\x89MCA": ".mcap", b"SQLi": ".db3"}
# By the field that holds the vector, as ROS's standard messages define them.
_UNITS = {"angular_velocity": "rad/s", "linear_acceleration": "m/s^2", "twist.angular": "rad/s", "twist.linear": "m/s"}

Steps = tuple[str | int, ...]  # from a message to one of its numbers
_STAMP: list[Steps] = [("header", "stamp", "sec"), ("header", "stamp", "nanosec")]


class RosLog:
    """A topic is a group, such as `imu/data.angular_velocity.x`. Its time `t` is that of its headers, if it has any."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._fields: dict[Channel, tuple[str, Steps]] = {}
        self._stamped: dict[str, tuple[int, float]] = {}  # by topic: its messages, and its stamps' lead on the bag's
        self.notes: list[str] = []
        with self._opened() as bag:
            for topic, about in bag.topics.items():
                try:
                    self._add(bag, topic, about)
                except (AnyReaderError, KeyError):
                    self.notes.append(f"{topic} is left out: the bag does not define {about.msgtype} as it is stored")
        self.channels = list(self._fields)

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        with self._opened() as bag:
            return read_by_group(channels, lambda own: self._read_topic(bag, own), progress)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        path = self._path
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            if head.startswith(b"\x89MCAP") and b"ros2" not in head:
                raise LogError("it is an MCAP file, but not of ROS 2 messages; export its topics as CSV with Foxglove")
            # The library goes by the suffix, and we by the content.
            path = type("Bag", (type(path),), {"suffix": _SUFFIXES[head[:4]]})(path)
        with reading_as("a ROS bag"), AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
            yield bag

    def _add(self, bag: Any, topic: str, about: Any) -> None:
        found: dict[Steps, None] = {}
        with closing(_messages(bag, topic)) as messages:
            for arrival, message in islice(messages, PEEKED_MESSAGES):
                found |= dict.fromkeys(_numbers_in(message, ()))
                if _STAMP[0] in found and (stamp := _seconds(*(_follow(message, steps) for steps in _STAMP))):
                    self._stamped[topic] = about.msgcount, stamp - 1e-9 * arrival
        group = topic.lstrip("/")
        for steps in (steps for steps in found if steps[0] != "header"):
            field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)[1:]
            unit = next((unit for part, unit in _UNITS.items() if field[:-2].endswith(part)), None)
            if "px4_msgs" in str(about.msgtype):
                unit = px4_unit(group.rpartition("/")[2], field)
            self._fields[Channel("data.t" if field == "t" else field, unit, group)] = topic, steps
        if found:
            self._fields[Channel("t", "s", group)] = topic, ()

    def _read_topic(self, bag: Any, channels: Sequence[Channel]) -> list[Floats]:
        topic, fields = self._fields[channels[0]][0], [self._fields[channel][1] for channel in channels]
        asked = [steps for steps in fields if steps] + (_STAMP if topic in self._stamped else [])
        arrivals, arrays = _columns(bag, topic, asked)
        t = _seconds(0, arrivals)
        t = self._reference.at(arrivals, t) if self._reference else t
        if topic in self._stamped and agree(stamps := _seconds(*arrays[-2:]), t):
            t = stamps
        return [arrays[asked.index(steps)] if steps else t for steps in fields]

    @cached_property
    def _reference(self) -> Reference | None:
        """The commonest topic with stamps, if those are not on the recorder's clock."""
        topic = max(self._stamped, key=self._stamped.__getitem__, default=None)
        if topic is None or abs(self._stamped[topic][1]) < LONGEST_TRANSIT_S:
            return None
        with self._opened() as bag:
            arrivals, stamp = _columns(bag, topic, _STAMP)
        return Reference(arrivals, _seconds(0, arrivals), _seconds(*stamp)) if np.ptp(_seconds(*stamp)) else None


def _messages(bag: Any, topic: str) -> Any:
    for connection, arrival, raw in bag.messages(bag.topics[topic].connections):
        yield arrival, bag.deserialize(raw, connection.msgtype)


def _columns(bag: Any, topic: str, fields: list[Steps]) -> tuple[Ints, list[Floats]]:
    arrivals, table = array("q"), array("d")
    for arrival, message in _messages(bag, topic):
        arrivals.append(arrival)
        table.extend([_follow(message, steps) for steps in fields])
    return np.array(arrivals), [np.array(table[k :: len(fields)]) for k in range(len(fields))]


def _numbers_in(value: Any, steps: Steps) -> Iterator[Steps]:
    if dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if field.name[0].islower():  # not its constants, nor its type
                yield from _numbers_in(getattr(value, field.name), (*steps, field.name))
    elif isinstance(value, list | np.ndarray):
        for index, item in enumerate(value if len(value) <= MOST_ELEMENTS else ()):
            yield from _numbers_in(item, (*steps, index))
    elif not isinstance(value, str):
        yield steps


def _follow(value: Any, steps: Steps) -> float:
    try:
        for step in steps:
            value = getattr(value, step) if isinstance(step, str) else value[step]
    except IndexError:  # an array that is shorter in this message
        return np.nan
    return float(value)


def _seconds(whole: Any, nanoseconds: Any) -> Any:
    return whole + 1e-9 * nanoseconds
