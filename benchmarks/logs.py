"""Fits of public flight logs and wind-tunnel tables, each beside its target."""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.interpolate import NdBSpline, RegularGridInterpolator

from benchmarks.errors import rms
from benchmarks.timing import print_table
from loftline import Model, read_spec
from loftline.arrays import Floats
from loftline.basis.extraction import knot_vector
from loftline.logs.draft import draft_spec
from loftline.logs.fitting import LogFit, fit_log
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples
from loftline.logs.survey import survey

Row = tuple[str, str, str]  # case, target, result

MOTORS = ("m1", "m2", "m3", "m4")
ARDUPILOT = {f"m{k}": f"RCOU.Ch{k}" for k in range(1, 5)} | {"gyro_x": "IMU.GyrX", "gyro_y": "IMU.GyrY"}
TUNNEL_CELLS = (8, 6, 2)
TUNNEL_ROWS = 20_000
TUNNEL_NOISE = 0.01
DAMPINGS = np.logspace(-8, 2, 41)


def quadrotor(low: float, high: float, splines: bool = False, **conditioning: float) -> dict[str, Any]:
    formula = " + ".join(f"s({name})" if splines else name for name in MOTORS)
    return {
        "inputs": {name: {"range": [low, high], "control": True, "lag": "auto"} for name in MOTORS},
        "outputs": {name: {"formula": formula, "differentiate": True} for name in ("gyro_x", "gyro_y")},
        "conditioning": conditioning,
    }


def fit(mapping: dict[str, Any], log: Path, options: LogOptions | None = None) -> LogFit:
    spec = read_spec(mapping)
    return fit_log(spec, read_samples(spec, [log], options))


def r2s(fitted: LogFit) -> str:
    return ", ".join(f"{score.r2:.3f}" for score in fitted.scores)


def signs(fitted: LogFit) -> str:
    marks = "".join("?" if one.reason else "+-"[one.value < 0] for one in fitted.derivatives)
    return f"`{marks[:4]}`, `{marks[4:]}`"


def against_a_line(fitted: LogFit) -> str:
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
    idle = fit(draft_spec(survey(log, LogOptions())).spec.to_mapping(), log)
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
        y, points = truth(x) + random.normal(0, TUNNEL_NOISE, rows), random.uniform(low, high, (rows, 3))
        model = Model(spec)
        model.fit(x, y)
        ours = rms(model.evaluate(points).value[:, 0] - truth(points))
        basis, probes = design(x), design(points)
        basis.resize(rows, probes.shape[1])  # SciPy stops at the last column in use
        values, vectors = np.linalg.eigh((basis.T @ basis).toarray())
        coefficients = vectors @ ((vectors.T @ (basis.T @ (y - y.mean())))[:, None] / (values[:, None] + DAMPINGS))
        ridge = rms(probes @ coefficients + y.mean() - truth(points)[:, None]).min()
        yield f"F-16 Cm, {case}: error over ridge's", target, f"{ours / ridge:.2f} ({ours:.4f} over {ridge:.4f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public logs that docs/logs.md lists")
    data = parser.parse_args().data
    print_table("Public logs", ("Case", "Target", "Result"), chain(flights(data), wind_tunnel(data, TUNNEL_ROWS)))


if __name__ == "__main__":
    main()
