"""Small logs in the autopilots' binary formats, written from the formats' definitions."""

import struct

import numpy as np


def write_ulog(path, topics):
    """`topics` maps (name, instance) to (seconds, values); the values become the float array `v`."""

    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    widths = {name: values.shape[1] for (name, _), (_, values) in topics.items()}
    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [message("F", f"{name}:uint64_t timestamp;float[{n}] v;".encode()) for name, n in widths.items()]
    for number, ((name, instance), (t, values)) in enumerate(topics.items()):
        parts.append(message("A", struct.pack("<BH", instance, number) + name.encode()))
        for time, row in zip(t, values, strict=True):
            parts.append(message("D", struct.pack("<HQ", number, round(time * 1e6)) + row.astype("<f4").tobytes()))
    path.write_bytes(b"".join(parts))
    return path


def write_dataflash(path, messages, instanced=()):
    """`messages` maps a name to (format letters, columns, rows). In those `instanced`, column 1 is the instance."""
    codes = {"Q": "Q", "I": "I", "B": "B", "H": "H", "f": "f", "c": "h", "N": "16s"}
    kinds = {name: kind for kind, name in enumerate([*messages, "FMTU"], 1)}
    units = [(0, kinds[name], b"-#", b"-" * 16) for name in instanced]
    formats, rows = [], []
    for name, (letters, columns, table) in {
        "FMTU": ("QBNN", "TimeUS,FmtType,UnitIds,MultIds", units),
        **messages,
    }.items():
        layout = struct.Struct("<" + "".join(codes[letter] for letter in letters))
        described = struct.pack("<BB4s16s64s", kinds[name], layout.size + 3, *map(str.encode, (name, letters, columns)))
        formats.append(b"\xa3\x95\x80" + described)
        rows += [b"\xa3\x95" + bytes([kinds[name]]) + layout.pack(*row) for row in table]
    path.write_bytes(b"".join(formats + rows))
    return path


def write_csv(path, **columns):
    np.savetxt(path, np.column_stack(list(columns.values())), "%.12g", ",", header=",".join(columns), comments="")
    return path


def write_tlog(path, packets):
    """`packets` holds (arrival in seconds, bytes)."""
    path.write_bytes(b"".join(struct.pack(">Q", round(1e6 * arrival)) + packet for arrival, packet in packets))
    return path
