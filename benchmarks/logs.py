"""The figures in docs/logs.md: `python -m benchmarks.logs DATA [--quick]`, with DATA the folder of public logs."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.interpolate import NdBSpline, RegularGridInterpolator
from scipy.signal import lfilter

from loftline import Model, read_spec
from loftline.arrays import Floats
from loftline.basis.extraction import knot_vector
from loftline.logs.draft import draft_spec
from loftline.logs.fitting import Fitted, fit_samples
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples
from loftline.logs.survey import survey

Row = tuple[str, str, str]  # case, target, result

MOTORS = ("m1", "m2", "m3", "m4")
ARDUPILOT = {f"m{k}": f"RCOU.Ch{k}" for k in range(1, 5)} | {"gyro_x": "IMU.GyrX", "gyro_y": "IMU.GyrY"}
TUNNEL_CELLS = (8, 6, 2)
TUNNEL_NOISE = 0.01
DAMPINGS = np.logspace(-8, 2, 41)


def quadrotor(low: float, high: float, splines: bool = False, **conditioning: float) -> dict[str, Any]:
    formula = " + ".join(f"s({name})" if splines else name for name in MOTORS)
    return {
        "inputs": {name: {"range": [low, high], "control": True, "lag": "auto"} for name in MOTORS},
        "outputs": {name: {"formula": formula, "differentiate": True} for name in ("gyro_x", "gyro_y")},
        "conditioning": conditioning,
    }


def fit(mapping: dict[str, Any], log: Path, options: LogOptions | None = None) -> Fitted:
    spec = read_spec(mapping)
    return fit_samples(spec, read_samples(spec, [log], options))


def r2s(fitted: Fitted) -> str:
    return ", ".join(f"{score.r2:.3f}" for score in fitted.scores)


def signs(fitted: Fitted) -> str:
    marks = "".join("?" if one.reason else "+-"[one.value < 0] for one in fitted.derivatives)
    return f"`{marks[:4]}`, `{marks[4:]}`"


def against_a_line(fitted: Fitted) -> str:
    return ", ".join(f"{score.rms / (score.linear_rms or np.nan):.3f}" for score in fitted.scores)


def flights(data: Path) -> Iterator[Row]:
    log = data / "crazyflie_roll_pitch.csv"
    line = fit(quadrotor(0, 65535, cutoff_hz=15), log)
    yield (
        "Crazyflie: lag",
        "50 to 100 ms",
        ", ".join(
            sorted({f"{1e3 * lag.seconds:.0f} ms after a delay of {1e3 * lag.delay:.0f} ms" for lag in line.lags})
        ),
    )
    yield "Crazyflie: held-out R², roll and pitch", "at least 0.82", r2s(line)
    yield (
        "Crazyflie: splines' error over a line's",
        "at most 1",
        against_a_line(fit(quadrotor(0, 65535, True, cutoff_hz=15), log)),
    )

    log, filters = data / "log171.bin", {"cutoff_hz": 5, "highpass_hz": 0.5}
    window = LogOptions(ARDUPILOT, start=85, end=235)
    line = fit(quadrotor(1000, 2000, False, **filters), log, window)
    yield "ArduPilot, 85 to 235 s: signs", "`-++-`, `+-+-`", signs(line)
    yield "ArduPilot: held-out R², roll and pitch", "at least 0.25", r2s(line)
    tumbled = fit(quadrotor(1000, 2000, False, **filters), log, LogOptions(ARDUPILOT, start=85))
    called = "called poor" if any("poor" in warning for warning in tumbled.warnings) else "not called poor"
    yield "ArduPilot with the tumble", "right signs, or called poor", f"{signs(tumbled)}; R² {r2s(tumbled)}; {called}"

    splines = fit(quadrotor(1000, 2000, True, cutoff_hz=5), log, window)
    yield "ArduPilot, no high-pass: splines' error over a line's", "at most 1", against_a_line(splines)

    log = data / "sample_log_small.ulg"
    idle = fit(tomllib.loads(draft_spec(survey(log, LogOptions())).text), log)
    identified = sum(one.reason is None for one in idle.derivatives)
    yield "PX4 with no excitation: derivatives identified", "none", f"{identified} of {len(idle.derivatives)}"


def wind_tunnel(data: Path, rows: int) -> Iterator[Row]:
    """Errors against the noise-free table, everywhere. Ridge is told its best damping by that same error."""
    with h5py.File(data / "F16AeroData.h5") as file:
        grid = [np.ravel(file[name]) for name in ("alpha1", "beta1", "dh1")]
        truth = RegularGridInterpolator(grid, np.ravel(file["_Cm"]).reshape(20, 19, 5, order="F"))
    low, high = np.array([(axis[0], axis[-1]) for axis in grid]).T
    entries = zip(("alpha", "beta", "de"), low, high, TUNNEL_CELLS, strict=True)
    inputs = {name: {"range": [a, b], "cells": cells} for name, a, b, cells in entries}
    spec = read_spec({"inputs": inputs, "outputs": {"Cm": "s(alpha, beta, de)"}})
    axes = spec.terms[0][0].axes

    def design(x: Floats) -> Any:
        return NdBSpline.design_matrix(x, tuple(map(knot_vector, axes)), [axis.degree for axis in axes])

    for case, empty, target in (("all cells filled", 0, "at most 1.05"), ("a third of cells empty", 3, "at most 0.5")):
        random = np.random.default_rng(0)
        cells = random.permutation(np.prod(TUNNEL_CELLS))[np.prod(TUNNEL_CELLS) // empty if empty else 0 :]
        corners = np.column_stack(np.unravel_index(random.choice(cells, rows), TUNNEL_CELLS))
        x = low + (high - low) * (corners + random.random((rows, 3))) / TUNNEL_CELLS
        y, points = truth(x) + random.normal(0, TUNNEL_NOISE, rows), random.uniform(low, high, (20_000, 3))
        model = Model(spec)
        model.fit(x, y)
        ours = np.sqrt(np.mean((model.evaluate(points).value[:, 0] - truth(points)) ** 2))
        basis, probes = design(x), design(points)
        basis.resize(rows, probes.shape[1])  # SciPy stops at the last column in use
        values, vectors = np.linalg.eigh((basis.T @ basis).toarray())
        coefficients = vectors @ ((vectors.T @ (basis.T @ (y - y.mean())))[:, None] / (values[:, None] + DAMPINGS))
        ridge = np.sqrt(np.mean((probes @ coefficients + y.mean() - truth(points)[:, None]) ** 2, axis=0)).min()
        yield f"F-16 Cm, {case}: error over ridge's", target, f"{ours / ridge:.2f} ({ours:.4f} over {ridge:.4f})"


def write_long_log(path: Path, rows: int) -> None:
    """A 1 kHz log of nine columns, whose elevator lags by 50 ms."""
    random, t = np.random.default_rng(0), np.arange(rows) / 1000
    de = np.repeat(random.uniform(-0.4, 0.4, rows // 100), 100)
    keep = np.exp(-0.001 / 0.05)
    alpha, mach, qhat = 0.2 + 0.35 * np.sin(1.3 * t), 0.5 + 0.3 * np.sin(0.171 * t), 0.02 * np.sin(2.9 * t)
    cm = np.sin(4 * alpha) * mach - 5 * qhat - (1 - alpha) * lfilter([1 - keep], [1, -keep], de)
    columns = {"t": t, "alpha": alpha, "mach": mach, "qhat": qhat, "de": de, "Cm": cm + random.normal(0, 0.02, rows)}
    columns |= {f"spare{k}": random.normal(size=rows) for k in range(3)}
    pyarrow.csv.write_csv(pa.table({name: values.round(6) for name, values in columns.items()}), path)


LONG_SPEC = """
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


def long_log(rows: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        spec, log, model = (Path(folder, name) for name in ("spec.toml", "log.csv", "model.loftline"))
        spec.write_text(LONG_SPEC)
        write_long_log(log, rows)
        command = [sys.executable, "-c", "from loftline_cli.main import app; app()", "fit", spec, log, "--out", model]
        began = time.perf_counter()
        peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, *map(os.fspath, command)]))
        seconds, megabytes = time.perf_counter() - began, log.stat().st_size / 1e6
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    yield f"{rows:,} rows of CSV ({megabytes:.0f} MB)", "under 60 s and 2 GB", f"{seconds:.1f} s, {gigabytes:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="without it, only the long log is run")
    parser.add_argument("--quick", action="store_true", help="a shorter long log")
    arguments = parser.parse_args()
    parts = [flights(arguments.data), wind_tunnel(arguments.data, 20_000)] if arguments.data else []
    print("| Case | Target | Result |\n|---|---|---|")
    for part in (*parts, long_log(50_000 if arguments.quick else 5_000_000)):
        for row in part:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
