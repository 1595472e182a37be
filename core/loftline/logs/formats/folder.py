"""A folder with one CSV file a topic, such as `ulog2csv` writes. It is one flight."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from loftline.arrays import Floats
from loftline.errors import about
from loftline.logs.channels import Channel, LogError, Progress, instance_channel, read_by_group
from loftline.logs.formats import files_of
from loftline.logs.formats.csv_table import CsvLog
from loftline.logs.formats.px4 import TOPIC_FAMILIES, is_padding, px4_unit

_SUFFIXES = (".csv", ".tsv")


class TopicFolder:
    def __init__(self, path: Path, encoding: str, decimal: str | None) -> None:
        self.notes: list[str] = []
        tables = {}
        for file in files_of(path):
            try:
                if file.suffix.lower() in _SUFFIXES:
                    tables[file] = CsvLog(file, encoding, decimal)
            except LogError as error:
                self.notes.append(f"{file.name} is left out: {error}")
        if not tables:
            raise LogError("; ".join(["the folder holds no CSV table and is no ROS 2 bag", *self.notes[:1]]))
        px4 = all(re.search(r"_\d\d?$", file.stem) and t.channels[0].field == "timestamp" for file, t in tables.items())
        if not px4 and len(tables) > 1 and len({tuple(c.name for c in t.channels) for t in tables.values()}) == 1:
            self.notes.append("its files have the same columns. If they are flights, give each as a log of its own")
        topics = _topics([file.stem for file in tables])
        instances = Counter(topic.rpartition("_")[0] for topic in topics)
        self._sources: dict[Channel, tuple[Path, CsvLog, Channel]] = {}
        for topic, (file, table) in zip(topics, tables.items(), strict=True):
            name, _, number = topic.rpartition("_")
            for own in table.channels:
                if px4:
                    channel = instance_channel(name, int(number), instances[name], own.name, px4_unit(name, own.name))
                else:
                    channel = replace(own, group=topic, aliases=(own.name, f"{file.stem}.{own.name}"))
                if not is_padding(own.name):
                    self._sources[replace(channel, text=own.text)] = file, table, own
        self.channels = list(self._sources)

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        return read_by_group(channels, self._read_topic, progress)

    def _read_topic(self, channels: Sequence[Channel]) -> list[Floats]:
        file, table, _ = self._sources[channels[0]]
        with about(file.name):
            arrays = table.read([self._sources[channel][2] for channel in channels], lambda done: None)
        self.notes += [f"{file.name}: {note}" for note in table.notes]
        table.notes.clear()
        return arrays


def _topics(stems: list[str]) -> list[str]:
    """The files' names without the flight's, which they share. A word that starts a PX4 topic belongs to the topic."""
    words = [re.findall(r"[^_-]+[_-]*", stem) for stem in stems]
    heads = zip(*(each[: -2 if "".join(each[-1:]).isdigit() else -1] for each in words), strict=False)
    start = len(list(takewhile(lambda head: len(set(head)) == 1 and head[0][:-1] not in TOPIC_FAMILIES, heads)))
    return ["".join(each[start:]).replace(".", "_") for each in words]
