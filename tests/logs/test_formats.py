"""Each binary format gives back the numbers that were written."""

import datetime
import struct

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyulog.ulog2csv import convert_ulog2csv
from scipy.io import savemat

from benchmarks.log_writers import write_bag, write_csv, write_dataflash, write_matlab, write_ulog, write_workbook
from loftline import InputError, read_spec
from loftline.logs.formats import open_log
from loftline.logs.formats.damage import reading_as
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples

SPEC = read_spec({"inputs": {"u": {"range": [0, 9]}}, "outputs": {"y": "u"}})
T = 1 + np.arange(101) / 100
SLOW = T[::4]


def check(path, **channels):
    """Every file here holds u = 2t and y = 3t."""
    samples = read_samples(SPEC, [path], LogOptions(channels))
    np.testing.assert_allclose(np.column_stack([samples.t, samples.x, samples.y]), np.outer(T, [1, 2, 3]), rtol=1e-6)


def test_parquet_with_a_timestamp(tmp_path):
    time = pa.array(np.round(T * 1e6).astype(np.int64), pa.timestamp("us"))
    table = pa.table({"time": time, "u": (2 * T).astype(np.float32), "y": 3 * T, "mode": ["hover"] * len(T)})
    pq.write_table(table, tmp_path / "log.parquet", row_group_size=30)
    check(tmp_path / "log.parquet")


def test_matlab_vectors_matrices_and_structures_with_their_own_clocks(tmp_path):
    path = tmp_path / "log.mat"
    savemat(path, {"t": T, "u": 2 * T[:, None], "all": np.outer(T, [0, 3]), "pilot": "A"})
    check(path, y="all[1]")
    savemat(path, {"log": {"servo": {"time": SLOW, "u": 2 * SLOW}, "t": T, "imu": {"y": 3 * T}}})
    check(path)
    savemat(path, {"t": T, "u": SLOW, "y": T})
    with pytest.raises(InputError, match="'u' has 26 values but 't' has 101"):
        check(path)


def test_matlab_7_3(tmp_path):
    path = tmp_path / "log.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["t"], file["u"], file["imu/all"] = T[None], 2 * T[None], np.outer([0, 3], T)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    check(path, y="imu.all[1]")


@pytest.fixture
def ulog(tmp_path):
    topics = {
        ("motors", 0): (SLOW, np.outer(SLOW, [7, 7])),
        ("motors", 1): (SLOW, np.outer(SLOW, [0, 2])),
        ("gyro", 2): (T, np.outer(T, [3, 0])),
    }
    return write_ulog(tmp_path / "log.ulg", topics)


def test_an_instance_can_be_picked_and_a_lone_one_needs_no_number(ulog):
    check(ulog, u="motors[1].v[1]", y="gyro.v[0]")
    check(ulog, u="motors_1_v_1", y="gyro[2].v[0]")


def test_an_unpicked_or_absent_instance_lists_the_channels_found(ulog):
    with pytest.raises(InputError, match=r"any of 'motors\[0\].v\[1\]', 'motors\[1\].v\[1\]'; pick one with --map u="):
        check(ulog, u="motors.v[1]", y="gyro.v[0]")
    with pytest.raises(InputError, match=r"no channel 'gyro\[0\].v\[0\]'.*'gyro\[2\].v\[0\]'"):
        check(ulog, u="motors[1].v[1]", y="gyro[0].v[0]")


def test_dataflash_with_instances_scaled_fields_and_a_cut_end(tmp_path):
    imu = [(round(t * 1e6), instance, gain * t) for t in T for instance, gain in ((0, 9), (1, 3))]
    servo = [(round(t * 1e3), round(200 * t)) for t in SLOW]
    messages = {"SRV": ("Ic", "TimeMS,Pos", servo), "IMU": ("QBf", "TimeUS,I,GyrX", [*imu, imu[-1]])}
    path = write_dataflash(tmp_path / "log.bin", messages, instanced=["IMU"])
    path.write_bytes(path.read_bytes()[:-5])
    check(path, u="SRV.Pos", y="IMU[1].GyrX")
    with pytest.raises(InputError, match=r"'IMU\[0\].GyrX', 'IMU\[1\].GyrX'"):
        check(path, u="SRV.Pos", y="IMU.GyrX")


@pytest.mark.parametrize(
    "start",
    [
        b"PAR1",
        b"ULog\x01",
        b"\xa3\x95",
        b"MATLAB",
        b"#ROSBAG V2.0\n",
        b"\x89MCAP0\r\nros2",
        b"SQLite format 3",
        b"PK\3\4",
        b"\0stamp..\xfd",
    ],
)
def test_a_damaged_file_is_an_error_that_names_it(tmp_path, start):
    (path := tmp_path / "broken.mat").write_bytes(start + np.random.default_rng(0).bytes(300))
    with pytest.raises(InputError, match=r"broken\.mat"):
        check(path)


@pytest.mark.parametrize("kind", [pa.time64("us"), pa.time32("ms")])
def test_parquet_with_a_time_of_day(tmp_path, kind):
    times = [datetime.time(0, 0, int(t), round(t % 1 * 1e6)) for t in T.round(2)]
    day = pa.array([datetime.date(2024, 5, 31)] * len(T))
    pq.write_table(pa.table({"day": day, "utc": pa.array(times, kind), "u": 2 * T, "y": 3 * T}), tmp_path / "log")
    check(tmp_path / "log")


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_tables_and_timetables(tmp_path, version):
    path, table = tmp_path / "log.dat", pd.DataFrame({"simTime_sec": T, "u": 2 * T, "y": 3 * T})
    write_matlab(path, {"flight": table}, version)
    check(path)
    times = [pd.Index((1e3 * t).round().astype("timedelta64[ms]"), name="Time") for t in (SLOW, T)]
    servo, imu = pd.DataFrame({"u": 2 * SLOW}, times[0]), pd.DataFrame({"y": 3 * T}, times[1])
    write_matlab(path, {"servo": servo, "run": {"imu": imu}}, version)
    check(path)


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_simulinks_structure_with_time(tmp_path, version):
    signals = np.empty((1, 2), [("values", object), ("label", object)])
    signals[0] = [(2 * T[:, None], np.array(["u"])), (np.outer(T, [0, 3]), np.array(["rates"]))]
    write_matlab(tmp_path / "log.mat", {"simout": {"time": T[:, None], "signals": signals}}, version)
    check(tmp_path / "log.mat", y="rates[1]")
    check(tmp_path / "log.mat", u="simout.signals[0].values", y="simout.signals[1].values[1]")


def test_a_structure_array_with_an_element_for_each_sample(tmp_path):
    savemat(tmp_path / "log.mat", {"log": np.rec.fromarrays([T, 2 * T, 3 * T], names="t,u,y")})
    check(tmp_path / "log.mat")


def test_workbooks_with_titles_numbers_as_text_and_a_sheet_for_each_rate(tmp_path):
    rows = [
        (None, datetime.time(0, 0, int(t), round(t % 1 * 1e6)), f"{2 * t:.2f}".replace(".", ","), 3 * t)
        for t in T.round(2)
    ]
    table = [["Flight 7"], [], [None, "UTC", "u", "y"], *rows]
    check(write_workbook(tmp_path / "one.xlsx", notes=[["Gusty"]], empty=[], data=table))
    servo, imu = [("t", "u"), *np.outer(SLOW, [1, 2])], [("time (ms)", "y"), *np.outer(T, [1e3, 3])]
    check(write_workbook(tmp_path / "two.dat", servo=servo, imu=imu), y="imu.y")


@pytest.mark.parametrize(("ros", "mcap", "lead"), [(1, False, 0), (2, False, 1.7e9), (2, True, 0)])
def test_bags_with_and_without_headers_on_the_senders_clock(tmp_path, ros, mcap, lead):
    path = write_bag(tmp_path / "flight", [(lead + t, t, (0, 3 * t, 0), (0, 2 * t)) for t in T], ros, mcap)
    for log in [path, *path.glob("flight*")]:
        check(log, u="/motors.data[1]", y="imu.data.angular_velocity.y")


def test_the_folder_of_ulog2csv_has_the_channels_of_its_ulog(ulog, tmp_path):
    (folder := tmp_path / "topics").mkdir()
    convert_ulog2csv(str(ulog), None, str(folder), ",", None, None)
    assert {(c.name, c.unit) for c in open_log(folder).channels} == {(c.name, c.unit) for c in open_log(ulog).channels}
    check(folder, u="motors[1].v[1]", y="gyro.v[0]")


def test_a_folder_of_any_topics(tmp_path):
    write_csv(tmp_path / "run3-servo.csv", time=SLOW, u=2 * SLOW)
    write_csv(tmp_path / "run3-imu.csv", time_ms=1e3 * T, y=3 * T)
    (tmp_path / "notes.csv").write_text("nothing yet")
    check(tmp_path, y="imu.y")


def test_a_ulogs_nested_padding_is_hidden(tmp_path):
    messages = [
        ("F", b"esc:float rpm;uint8_t[4] _padding0;"),
        ("F", b"status:uint64_t timestamp;esc[2] esc;"),
        ("A", b"\0\0\0status"),
        ("D", bytes(26)),
    ]
    body = b"".join(struct.pack("<HB", len(text), ord(kind)) + text for kind, text in messages)
    (tmp_path / "log.ulg").write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + body)
    assert [c.field for c in open_log(tmp_path / "log.ulg").channels] == ["timestamp", "esc[0].rpm", "esc[1].rpm"]


def test_dataflash_named_values_are_channels_of_their_own(tmp_path):
    rows = [(round(t * 1e6), name, gain * t) for t in T for name, gain in ((b"Lift", 2), (b"Drag", 3))]
    for instanced in ([], ["NVF"]):
        path = write_dataflash(tmp_path / "log.bin", {"NVF": ("QNf", "TimeUS,Name,Value", rows)}, instanced)
        check(path, u="NVF[Lift].Value", y="NVF[Drag].Value")


TEXT_HEAD = """1

ArduCopter V4.3
FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,Format,Columns
FMT, 1, 9, IMU, QBf, TimeUS,I,GyrX
FMT, 2, 9, MOT, h, Mot1
FMT, 3, 9, ATT, c, Roll
UNIT, 0, 100, deg
MULT, 0, 66, 0.01
FMTU, 0, 1, s#-, F--
FMTU, 0, 2, d, B
"""


def test_text_dataflash_with_instances_units_and_a_message_without_a_time(tmp_path):
    lines = [f"IMU, {t * 1e6:.0f}, {k}, {gain * t}\r\nMOT, {2 * t}\r\n" for t in T for k, gain in ((0, 9), (1, 3))]
    (path := tmp_path / "flight.txt").write_text(TEXT_HEAD + "".join(lines) + "IMU, 2010000, 1, 6")
    samples = read_samples(SPEC, [path], LogOptions({"u": "MOT.Mot1", "y": "IMU[1].GyrX"}))
    np.testing.assert_allclose(samples.y[:, 0], 3 * samples.t)
    np.testing.assert_allclose(samples.x[:, 0], 2 * samples.t, atol=0.02)
    assert len(samples.t) >= 99
    assert {c.name: c.unit for c in open_log(path).channels}["MOT.Mot1"] == "cdeg"


def test_text_dataflash_with_no_time_at_all_keeps_messages_side_by_side(tmp_path):
    (path := tmp_path / "old.log").write_text(TEXT_HEAD + "".join(f"MOT, {k}\nATT, {k}\n" for k in range(100, 200)))
    samples = read_samples(SPEC, [path], LogOptions({"u": "MOT.Mot1", "y": "ATT.Roll"}))
    assert samples.t is None and len(samples.x) == 99
    np.testing.assert_allclose(samples.x, samples.y, atol=0.5)


@pytest.mark.parametrize(
    ("start", "advice"),
    [
        (b"H Product:Blackbox flight data recorder by Nicholas Sherlock\nH Data version:2\n", "blackbox_decode"),
        (b"\x1f\x8b", "unpack"),
        (b"TDSm", "npTDMS"),
        (b"\x89MCAP0\r\n", "not of ROS 2 messages"),
    ],
)
def test_a_format_that_cannot_be_read_is_named_with_its_converter(tmp_path, start, advice):
    (tmp_path / "LOG001.BFL").write_bytes(start + np.random.default_rng(0).bytes(300))
    with pytest.raises(InputError, match=advice):
        check(tmp_path / "LOG001.BFL")


def test_files_are_read_alike_in_small_blocks(tmp_path, monkeypatch):
    for module in ("packed", "dataflash_text"):
        monkeypatch.setattr(f"loftline.logs.formats.{module}.BLOCK_BYTES", 200)
    lines = (f"IMU, {t * 1e6:.0f}, {k}, {(2 + k) * t}\n" for t in T for k in range(2))
    (tmp_path / "flight.log").write_text(TEXT_HEAD + "".join(lines))
    check(tmp_path / "flight.log", u="IMU[0].GyrX", y="IMU[1].GyrX")
    rows = [(round(t * 1e6), 2 * t, 3 * t) for t in T]
    check(write_dataflash(tmp_path / "log.bin", {"M": ("Qff", "TimeUS,U,Y", rows)}), u="M.U", y="M.Y")


def test_a_librarys_failure_that_has_no_text_is_named_by_its_kind():
    with pytest.raises(InputError, match="as a ULog: EOFError"), reading_as("a ULog"):
        raise EOFError
