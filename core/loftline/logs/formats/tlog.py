"""MAVLink telemetry logs: packets, each after the time of its arrival. pymavlink defines them, and NumPy reads them."""

import re
from array import array
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.errors import needs_extra
from loftline.logs.channels import Channel, LogError, Progress
from loftline.logs.formats.packed import PackedFile, instance_label
from loftline.logs.formats.stamps import Reference, agree
from loftline.logs.mavlink import BOOT_CLOCKS, Field, channels_of, payload_fields

with needs_extra("logs"):
    from pymavlink.dialects.v20.all import mavlink_map, x25crc

_STAMP_BYTES = 8  # microseconds, big-endian, so the first byte is zero
_V1, _V2 = 0xFE, 0xFD
_HEADER_V1, _HEADER_V2, _CHECKSUM_BYTES, _SIGNATURE_BYTES = 6, 10, 2, 13
# Offsets in a header.
_SENDER_V1, _SENDER_V2, _MESSAGE_V1, _MESSAGE_V2 = 3, 5, 5, 7
_NEXT_PACKET = re.compile(rb"\x00.{7}[\xfe\xfd]", re.DOTALL)
_BYTE = np.dtype(np.uint8)
_WRAP_S = 2**32 * 1e-6  # of a 32-bit count of microseconds


class TelemetryLog:
    """Each message's time `t` is on the autopilot's boot clock, since a radio delivers packets in bursts."""

    def __init__(self, path: Path) -> None:
        self._file = PackedFile(path)
        self._messages: dict[Any, Ints] = {}  # by class: where each of its packets starts
        self.notes: list[str] = []
        self._index()
        self._readers: dict[Channel, Callable[[], Floats]] = {}
        for kind, packets in self._messages.items():
            numbering = payload_fields(kind).get(kind.instance_field)
            numbers = self._raw(packets, numbering) if numbering else np.zeros(len(packets), np.uint8)
            for number in np.unique(numbers):
                own = packets[numbers == number] if numbering else packets
                if channels := channels_of(kind, instance_label(number)):
                    clock = Channel("t", "s", next(iter(channels)).group)
                    self._readers[clock] = partial(self._times, kind, own)
                    self._readers |= {c: partial(self._values, own, field) for c, field in channels.items()}
        self.channels = list(self._readers)
        self._reference = self._find_reference()

    def read(self, channels: Sequence[Channel], progress: Progress) -> list[Floats]:
        return [self._readers[channel]() for channel in channels]

    def _index(self) -> None:
        packets, described = _find_packets(self._file.bytes.data)
        is_v2, gather = self._file.bytes[packets] == _V2, self._file.gather
        three_bytes = gather(packets + _MESSAGE_V2, np.dtype("<u4")) & 0xFFFFFF
        kinds = np.where(is_v2, three_bytes, gather(packets + _MESSAGE_V1, _BYTE))
        senders = gather(packets + np.where(is_v2, _SENDER_V2, _SENDER_V1), np.dtype(">u2"))  # system, then component
        vehicle = np.bincount(senders >> 8, minlength=1).argmax()
        damaged = 0
        for number in sorted(set(np.unique(kinds).tolist()) & set(mavlink_map), key=lambda n: mavlink_map[n].msgname):
            rows = np.flatnonzero((kinds == number) & (senders >> 8 == vehicle))
            whole = self._checksums_match(packets[rows], mavlink_map[number].crc_extra)
            damaged += int(np.count_nonzero(~whole))
            if len(rows := rows[whole]):
                commonest = np.bincount(senders[rows]).argmax()
                self._messages[mavlink_map[number]] = packets[rows[senders[rows] == commonest]]
        if not self._messages:
            raise LogError("cannot read it as a MAVLink telemetry log: it holds no whole packet")
        if others := int(np.count_nonzero(senders >> 8 != vehicle)):
            self.notes.append(f"only system {vehicle} is read; packets from others: {others:,}")
        if damaged:
            self.notes.append(f"packets with a wrong checksum, left out: {damaged:,}")
        self.notes += self._file.unread_notes(described)

    def _payloads(self, packets: Ints) -> tuple[Ints, Ints]:
        starts = packets + np.where(self._file.bytes[packets] == _V2, _HEADER_V2, _HEADER_V1)
        return starts, starts + self._file.bytes[packets + 1]

    def _checksums_match(self, packets: Ints, seed: int) -> Flags:
        ends, table = self._payloads(packets)[1], _checksum_table()
        sums = np.full(len(packets), 0xFFFF, np.uint16)
        sizes = ends - packets
        for place in range(1, int(sizes.max(initial=0))):
            byte = self._file.bytes[place:].take(packets, mode="clip")
            np.copyto(sums, (sums >> 8) ^ table[sums.astype(np.uint8) ^ byte], where=place < sizes)
        sums = (sums >> 8) ^ table[sums.astype(np.uint8) ^ seed]
        return np.asarray(sums == self._file.gather(ends, np.dtype("<u2")))

    def _raw(self, packets: Ints, field: Field) -> np.ndarray:
        starts, ends = self._payloads(packets)  # version 2 drops a payload's trailing zeros
        return self._file.gather(starts + field.offset, field.dtype, ends)

    def _values(self, packets: Ints, field: Field) -> Floats:
        starts, ends = self._payloads(packets)
        return self._file.numbers(starts + field.offset, field.dtype, ends)

    def _arrivals(self, packets: Ints) -> Floats:
        return 1e-6 * self._file.numbers(packets - _STAMP_BYTES, np.dtype(">u8"))

    def _find_reference(self) -> Reference | None:
        """The commonest message that carries a running boot clock."""
        for name, seconds in BOOT_CLOCKS.items():
            for kind, packets in sorted(self._messages.items(), key=lambda item: -len(item[1])):
                if name in kind.fieldnames and np.ptp(own := self._values(packets, payload_fields(kind)[name])):
                    return Reference(packets, self._arrivals(packets), seconds * own)
        return None

    def _times(self, kind: Any, packets: Ints) -> Floats:
        if self._reference is None:
            return self._arrivals(packets)
        t = self._reference.at(packets, self._arrivals(packets))
        for name in filter(kind.fieldnames.__contains__, BOOT_CLOCKS):
            field = payload_fields(kind)[name]
            own = BOOT_CLOCKS[name] * self._values(packets, field)
            if name != "time_boot_ms" and field.dtype.itemsize == 4:
                own += _WRAP_S * np.round((t - own) / _WRAP_S)
            if agree(own, t):
                return own
        return t


def _find_packets(data: memoryview) -> tuple[Ints, int]:
    """Where each packet's first byte lies, and how many bytes the packets and their stamps take."""
    packets, at, skipped, size = array("q"), _STAMP_BYTES, 0, len(data)
    while at + _HEADER_V1 < size:
        marker = data[at]
        if marker == _V2:
            end = at + _HEADER_V2 + data[at + 1] + _CHECKSUM_BYTES + (data[at + 2] & 1) * _SIGNATURE_BYTES
        else:
            end = at + _HEADER_V1 + data[at + 1] + _CHECKSUM_BYTES
        if marker in (_V1, _V2) and end <= size and not data[at - _STAMP_BYTES]:
            packets.append(at)
            at = end + _STAMP_BYTES
        else:
            found = _NEXT_PACKET.search(data, at - _STAMP_BYTES + 1)
            resume = found.end() - 1 if found else size + _STAMP_BYTES
            skipped, at = skipped + resume - at, resume
    return np.array(packets, np.int64), size - skipped


@cache
def _checksum_table() -> np.ndarray:
    """What each byte adds to a CRC-16/MCRF4XX of zero."""
    table = []
    for byte in range(256):
        checksum = x25crc()
        checksum.crc = 0
        checksum.accumulate(bytes([byte]))
        table.append(checksum.crc)
    return np.array(table, np.uint16)
