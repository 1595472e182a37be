import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loftline import dab
from tests.dab.reference import CASES, Problem


@pytest.fixture(scope="module")
def problem():
    return Problem([*CASES, [(2, 3, 1)] * 4, [(2, 1, 0)] * 6 + [(2, 3, 1)]])


def run(problem, vertices, feed_back=True):
    local, reduced = problem.local.copy(), np.full_like(problem.reduced, np.nan)
    dab.project_vertices(
        problem.plan, local, problem.weights, vertices, reduced, feed_back, dab.new_scratch(problem.plan)
    )
    return local, reduced


def test_whole_pass_is_weighted_least_squares_axis_by_axis(problem):
    local, reduced = run(problem, np.random.default_rng(0).permutation(problem.vertices))
    assert_allclose(reduced, problem.reduced, rtol=1e-10, atol=1e-10)
    assert_allclose(local, problem.smooth, rtol=1e-10, atol=1e-10)


def test_without_feedback_local_is_untouched(problem):
    local, reduced = run(problem, problem.vertices, feed_back=False)
    assert_array_equal(local, problem.local)
    assert_allclose(reduced, problem.reduced, rtol=1e-10, atol=1e-10)


def test_vertices_write_only_what_they_own(problem):
    some, others = problem.vertices[::2].copy(), problem.vertices[1::2].copy()
    (local, reduced), (other_local, _) = run(problem, some), run(problem, others)
    out = np.empty(len(reduced), np.int64)
    count = dab.coefficients_of_vertices(problem.plan, some, out)
    assert_array_equal(np.sort(out[:count]), np.flatnonzero(~np.isnan(reduced)))
    assert not ((local != problem.local) & (other_local != problem.local)).any()


def test_a_cells_vertices_are_those_that_its_coefficients_reach(problem):
    seen, out = np.zeros(len(problem.vertices), bool), np.empty_like(problem.vertices)
    blocks = problem.plan.splines["block"][problem.plan.spline_of_cell]
    cells = np.random.default_rng(1).choice(len(blocks), 60)
    marked = problem.local.copy()
    marked[np.repeat(np.isin(np.arange(len(blocks)), cells), blocks)] = np.nan
    reduced, expected = np.zeros_like(problem.reduced), []
    for vertex in problem.vertices[:, None]:
        dab.project_vertices(
            problem.plan, marked, problem.weights, vertex, reduced, False, dab.new_scratch(problem.plan)
        )
        expected += [vertex[0]] * bool(np.isnan(reduced).any())
        reduced[:] = 0
    count = dab.vertices_of_cells(problem.plan, cells, seen, out)
    assert sorted(out[:count]) == expected
    assert not seen.any()


def test_expanding_cells_applies_the_extraction_operator(problem):
    blocks = problem.plan.splines["block"][problem.plan.spline_of_cell]
    chosen = np.arange(len(blocks)) % 3 != 1
    local = problem.local.copy()
    dab.expand_cells(problem.plan, problem.reduced, np.flatnonzero(chosen), local)
    assert_allclose(local, np.where(np.repeat(chosen, blocks), problem.smooth, problem.local), rtol=1e-12, atol=1e-12)
