"""The time and peak memory of `loftline fit` on a CSV file of 5 million rows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.signal import lfilter

from benchmarks.options import is_quick
from benchmarks.timing import print_table

SPEC = """
[inputs]
alpha = { range = [-0.2, 0.6] }
mach = { range = [0.2, 0.8] }
qhat = { range = [-0.02, 0.02] }
de = { range = [-0.4, 0.4], control = true, lag = "auto" }
[outputs]
Cm = "s(alpha, de) + s(alpha, mach) + qhat*s(alpha)"
[conditioning]
cutoff_hz = 15
"""
# A child's peak memory starts from its parent's, so a small process starts the command and measures it.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write_long_log(path, rows):
    """A 1 kHz log of nine columns, whose elevator lags by 50 ms."""
    random, t = np.random.default_rng(0), np.arange(rows) / 1000
    de = np.repeat(random.uniform(-0.4, 0.4, rows // 100), 100)
    keep = np.exp(-0.001 / 0.05)
    alpha, mach, qhat = 0.2 + 0.35 * np.sin(1.3 * t), 0.5 + 0.3 * np.sin(0.171 * t), 0.02 * np.sin(2.9 * t)
    cm = np.sin(4 * alpha) * mach - 5 * qhat - (1 - alpha) * lfilter([1 - keep], [1, -keep], de)
    columns = {"t": t, "alpha": alpha, "mach": mach, "qhat": qhat, "de": de, "Cm": cm + random.normal(0, 0.02, rows)}
    columns |= {f"spare{k}": random.normal(size=rows) for k in range(3)}
    pyarrow.csv.write_csv(pa.table({name: values.round(6) for name, values in columns.items()}), path)


def long_log(rows):
    with tempfile.TemporaryDirectory() as folder:
        spec, log, model = (Path(folder, name) for name in ("spec.toml", "log.csv", "model.loftline"))
        spec.write_text(SPEC)
        write_long_log(log, rows)
        command = [sys.executable, "-c", "from loftline_cli.main import app; app()", "fit", spec, log, "--out", model]
        began = time.perf_counter()
        peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, *map(os.fspath, command)]))
        seconds, megabytes = time.perf_counter() - began, log.stat().st_size / 1e6
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    return f"{rows:,} rows of CSV ({megabytes:.0f} MB)", "under 60 s and 2 GB", f"{seconds:.1f} s, {gigabytes:.2f} GB"


def main():
    rows = 50_000 if is_quick(__doc__) else 5_000_000
    print_table("A long log", ("Case", "Target", "Result"), [long_log(rows)])


if __name__ == "__main__":
    main()
