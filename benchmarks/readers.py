"""CPU time and memory to read two channels from a small log of each format, and from one ten times the usual size."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from pymavlink.dialects.v20 import ardupilotmega
from scipy.io import savemat

from benchmarks import log_writers
from benchmarks.timing import print_table
from loftline.logs.formats import files_of

TOPICS, FIELDS, STEP = "ABCDE", 8, 0.005
SMALL_ROWS, USUAL_ROWS = 2000, 60_000  # ten seconds, and five minutes
# Each read runs in a process of its own, after a first read of the small log has loaded the libraries.
MEASURE = """
import re, sys, time
from pathlib import Path
from loftline import read_spec
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

small, large, u, y = sys.argv[1:]
spec, options = read_spec({"inputs": {"u": {"range": [0, 1]}}, "outputs": {"y": "u"}}), LogOptions({"u": u, "y": y})
read_samples(spec, [Path(small)], options)
before = peak()
for path in (small, large):
    began = time.process_time()
    read_samples(spec, [Path(path)], options)
    print(time.process_time() - began)
print(peak() - before)
"""


def topics(rows):
    random = np.random.default_rng(0)
    return STEP * np.arange(1, rows + 1), {name: random.random((rows, FIELDS)).round(6) for name in TOPICS}


def columns(rows):
    t, tables = topics(rows)
    return {"t": t} | {f"{name}{k}": table[:, k].copy() for name, table in tables.items() for k in range(FIELDS)}


def folder(path, rows):
    path.mkdir()
    t, tables = topics(rows)
    for name, table in tables.items():
        own = {"timestamp": np.rint(1e6 * t).astype(int)} | {f"v[{k}]": table[:, k].copy() for k in range(FIELDS)}
        pyarrow.csv.write_csv(pa.table(own), path / f"log_{name}_0.csv")


def ulog(path, rows):
    t, tables = topics(rows)
    log_writers.write_ulog(path, {(name, 0): (t, table) for name, table in tables.items()})


def dataflash_messages(rows):
    t, tables = topics(rows)
    head = "Q" + "f" * FIELDS, ",".join(["TimeUS", *(f"V{k}" for k in range(FIELDS))])
    micros = np.rint(1e6 * t).astype(int).tolist()
    return {name: (*head, zip(micros, *table.T.tolist(), strict=True)) for name, table in tables.items()}


def text_dataflash(path, rows):
    with path.open("w") as file:
        for kind, (name, (letters, fields, table)) in enumerate(dataflash_messages(rows).items()):
            file.write(f"FMT, {kind}, 43, {name}, {letters}, {fields}\n")
            file.writelines(f"{name}, {str(row)[1:-1]}\n" for row in table)


def tlog(path, rows):
    link, (t, tables) = ardupilotmega.MAVLink(None, 1, 1), topics(rows)
    encoders = link.attitude_encode, link.local_position_ned_encode, link.vibration_encode

    def packets():
        for now, row in zip(t, tables["A"].tolist(), strict=True):
            for encode, stamp, rest in zip(encoders, (1e3, 1e3, 1e6), (row[3:6], row[3:6], (0, 0, 0)), strict=True):
                yield 1.7e9 + now, encode(round(stamp * now), *row[:3], *rest).pack(link)

    log_writers.write_tlog(path, packets())


def bag(**kind):
    def write(path, rows):
        t, tables = topics(rows)
        log_writers.write_bag(path, zip(t, t, tables["A"][:, :3], tables["B"], strict=True), **kind)

    return write


def workbook(path, rows):
    table = columns(rows)
    log_writers.write_workbook(path, log=[list(table), *np.column_stack(list(table.values())).tolist()])


PLAIN, ROS = ("A0", "B0"), ("motors.data[0]", "imu/data.angular_velocity.x")
# By format: its writer, its two channels, and its usual rows as a share of the others'.
FORMATS = {
    "CSV": (lambda path, rows: pyarrow.csv.write_csv(pa.table(columns(rows)), path), PLAIN, 1),
    "Folder of CSV": (folder, ("A.v[0]", "B.v[0]"), 1),
    "Parquet": (lambda path, rows: pyarrow.parquet.write_table(pa.table(columns(rows)), path), PLAIN, 1),
    "Excel": (workbook, PLAIN, 0.1),
    "MATLAB vectors": (lambda path, rows: savemat(str(path), columns(rows), appendmat=False), PLAIN, 1),
    "MATLAB table": (
        lambda path, rows: log_writers.write_matlab(path, {"log": pd.DataFrame(columns(rows))}, "v7"),
        PLAIN,
        1,
    ),
    "ULog": (ulog, ("A.v[0]", "B.v[0]"), 1),
    "DataFlash": (lambda path, rows: log_writers.write_dataflash(path, dataflash_messages(rows)), ("A.V0", "B.V0"), 1),
    "DataFlash text": (text_dataflash, ("A.V0", "B.V0"), 1),
    "MAVLink": (tlog, ("LOCAL_POSITION_NED.x", "ATTITUDE.roll"), 0.5),
    "ROS 1 bag": (bag(ros=1), ROS, 0.4),
    "ROS 2 SQLite": (bag(), ROS, 0.4),
    "ROS 2 MCAP": (bag(mcap=True), ROS, 0.4),
}


def measure(name):
    write, channels, share = FORMATS[name]
    rows = round(10 * share * USUAL_ROWS)
    with tempfile.TemporaryDirectory() as place:
        write(small := Path(place, "small"), SMALL_ROWS)
        write(large := Path(place, "large"), rows)
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, small, large, *channels])
        size = sum(file.stat().st_size for file in files_of(large))
    quick, slow, memory = map(float, printed.split())
    return name, f"{quick:.2f}", f"{rows:,}", f"{size / 1e6:.0f}", f"{slow:.1f}", f"{memory / 1e6:.0f}"


def main():
    parser = argparse.ArgumentParser(description=f"{__doc__} It needs Linux.")
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(FORMATS))
    header = "Format", "Small log, s", "Large log: rows", "MB", "s", "Added memory, MB"
    print_table("Readers", header, map(measure, parser.parse_args().formats or FORMATS))


if __name__ == "__main__":
    main()
