import numpy as np
import pytest

from benchmarks.versions import random_version
from loftline.basis.design import build_design, new_row, output_row
from loftline.basis.row import VALUE, locate, new_point, to_bsplines
from loftline.dab import expand_cells, plan_passes
from loftline.learn.coarse import level as coarse
from loftline.learn.detail import cells
from tests import reference


@pytest.mark.parametrize(("degree", "continuity"), [(1, 0), (2, 0), (3, 1), (4, 1), (5, 2), (7, 0), (7, 3)])
def test_the_learners_rows_and_predictions_match_scipy(degree, continuity):
    inputs = {
        "a": {"knots": [-1, -0.7, 0.2, 2], "degree": degree, "continuity": continuity},
        "u": {"range": [1, 3], "cells": 2, "control": True, "neutral": 1.5},
        "v": {"range": [-2, 1], "control": True},
    }
    version = random_version(
        {"inputs": inputs, "outputs": {"y": "s(a, u) + v*u*s(u, a, cells=1) + a*a*s(v) + u*v"}}, faulty=True
    )
    layout, tables, gains = version.layout, version.tables, np.array(version.gains[0])
    assert (gains[1:] != 1).all()
    design, point, row = build_design(layout, tables), new_point(tables), new_row(tables)
    parameters, local = np.r_[np.zeros(4), version.coefficients], np.zeros(layout.local_size)
    plan = plan_passes([(p.term.axes, p.offset, p.local_offset, p.first_cell) for p in layout.terms])
    expand_cells(plan, np.array(version.coefficients), np.arange(layout.cells), local)
    x = layout.centre + layout.half_range * np.random.default_rng(degree).uniform(-1.2, 1.2, (20, 3))
    values = reference.value(version, x)[:, 0] - version.affine[0, 0] - (x - layout.centre) @ version.affine[0, 1:]
    slopes = reference.jacobian(version, x)[:, 0] - version.affine[0, 1:]

    def by_row(at, wrt):
        count = output_row(design, 0, at, gains, point, wrt, row)
        return row.value[:count] @ parameters[row.column[:count]]

    for at, value, slope in zip(x, values, slopes, strict=True):
        locate(tables, at, point)
        to_bsplines(tables, point)
        assert by_row(at, VALUE) == pytest.approx(value, abs=1e-10)
        assert [by_row(at, wrt) for wrt in range(3)] == pytest.approx(slope, rel=1e-5, abs=1e-5)
        by_gain = np.zeros((2, 3))
        smooth = coarse.mean(coarse.Probe(design, point, row), parameters, 0, at, gains, by_gain[0])[0]
        detail = cells.mean(tables, point, local, 0, at, gains, by_gain[1], cells.new_active(tables))[0]
        assert [smooth, detail] == pytest.approx([value, value], abs=1e-10)
        for control in (1, 2):  # the value is linear in each gain
            gains[control] += 1
            assert by_gain[:, control] == pytest.approx([by_row(at, VALUE) - value] * 2, abs=1e-9)
            gains[control] -= 1
