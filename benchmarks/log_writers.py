"""Small logs in the autopilots' binary formats, written from the formats' definitions."""

import struct
import warnings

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


def write_bag(path, rows, ros=2, mcap=False):
    """`rows` holds (arrival, stamp, gyro, commands), with times in seconds. The commands have no header."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE if ros == 2 else Stores.ROS1_NOETIC)
    serialize = store.serialize_cdr if ros == 2 else store.serialize_ros1
    plugin = rosbag2.StoragePlugin.MCAP if mcap else rosbag2.StoragePlugin.SQLITE3

    def new(kind, *fields):
        package, name = kind.split("/")
        return store.types[f"{package}/msg/{name}"](*fields)

    with rosbag2.Writer(path, version=9, storage_plugin=plugin) if ros == 2 else rosbag1.Writer(path) as bag:
        imu = bag.add_connection("/imu/data", "sensor_msgs/msg/Imu", typestore=store)
        motors = bag.add_connection("/motors", "std_msgs/msg/Float64MultiArray", typestore=store)
        level, still, unknown = new("geometry_msgs/Quaternion", 0, 0, 0, 1), (0, 0, 9.8), np.zeros(9)
        for arrival, stamp, gyro, commands in rows:
            time = new("builtin_interfaces/Time", *divmod(round(1e9 * stamp), 10**9))
            header = new("std_msgs/Header", *[0] * (ros == 1), time, "body")
            rates, forces = (new("geometry_msgs/Vector3", *vector) for vector in (gyro, still))
            sensed = new("sensor_msgs/Imu", header, level, unknown, rates, unknown, forces, unknown)
            sent = new("std_msgs/Float64MultiArray", new("std_msgs/MultiArrayLayout", [], 0), np.array(commands))
            for connection, message in ((imu, sensed), (motors, sent)):
                bag.write(connection, round(1e9 * arrival), serialize(message, connection.msgtype))
    return path


def write_workbook(path, **sheets):
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


def write_matlab(path, variables, version):
    with warnings.catch_warnings(action="ignore"):  # of a pandas option that mat-io sets
        from matio import save_to_mat

        save_to_mat(path, variables, version)
    return path
