import pickle

import numpy as np
import pytest

from benchmarks import dense_density as dense
from loftline import InputError, SparseGridDensity
from loftline.density import kronecker

BASES = ["linear", "modlinear"]


def sample(count, dimensions, seed=0):
    return np.random.default_rng(seed).beta(2, 3, (count, dimensions))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9 * abs(expected).max())


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("regularization", [0, 1e-3])
@pytest.mark.parametrize(("dimensions", "level"), [(1, 1), (3, 1), (1, 6), (2, 6), (3, 5), (5, 4), (9, 3), (1, 9)])
def test_matches_a_dense_solve_of_every_component(basis, regularization, dimensions, level):
    on_knots = np.random.default_rng(1).integers(0, 9, (20, dimensions)) / 8
    points, queries = np.r_[sample(150, dimensions), on_knots], np.r_[sample(140, dimensions, 2), on_knots]
    actual = SparseGridDensity(level, basis, regularization).fit(points).pdf(queries)
    assert_close(actual, dense.pdf(points, queries, level, basis, regularization))


@pytest.mark.parametrize("basis", BASES)
def test_elimination_along_the_longest_axis_matches_too(basis, monkeypatch):
    monkeypatch.setattr(kronecker, "MAX_DENSE_LEVEL", 1)
    points = sample(100, 3)
    assert_close(SparseGridDensity(5, basis).fit(points).pdf(points), dense.pdf(points, points, 5, basis, 1e-3))


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("regularization", [0, 1e-3])
def test_a_hundred_dimensions(basis, regularization):
    points = sample(20, 100)
    actual = SparseGridDensity(2, basis, regularization).fit(points).pdf(points)
    np.testing.assert_allclose(actual, dense.pdf(points, points, 2, basis, regularization), rtol=1e-9)


@pytest.mark.parametrize("basis", BASES)
def test_the_most_dimensions_stay_finite(basis):
    points = np.r_[sample(5, 512), np.full((1, 512), 0.5)]
    values = SparseGridDensity(2, basis, 0).fit(points).pdf(points)
    assert np.isfinite(values).all() and values[-1] != 0


def test_a_high_level_keeps_the_mass_and_mean_of_the_points():
    points, x = sample(500, 1), (np.arange(1 << 17) + 0.5) / (1 << 17)
    values = SparseGridDensity(16, regularization=0).fit(points).pdf(x)
    assert values.mean() == pytest.approx(1, abs=1e-9)
    assert (values * x).mean() == pytest.approx(points.mean(), abs=1e-6)


def test_counts():
    density = SparseGridDensity(5, dimensions=5)
    levels = [levels for _, levels in dense.components(5, 5)]
    assert density.components == len(levels) == 126
    assert density.classes == len({tuple(sorted(vector)) for vector in levels}) == 12
    assert density.factorisations == 4
    assert density.grid_points == sum(2 ** (sum(vector) - 5) for vector in levels)


@pytest.mark.parametrize("forgetting", [1, 0.98])
def test_streaming_weights_each_point_however_it_is_split(forgetting):
    points, density = sample(300, 3), SparseGridDensity(4)
    for part in np.split(points, [7, 7, 8, 200]):
        density.partial_fit(part, forgetting).pdf(points[0])
    weights = forgetting ** np.arange(299.0, -1, -1)
    assert_close(density.pdf(points), dense.pdf(points, points, 4, "modlinear", 1e-3, weights))


def test_streaming_keeps_no_points():
    density = SparseGridDensity(3).partial_fit(sample(10, 2))
    size = len(pickle.dumps(density))
    assert len(pickle.dumps(density.partial_fit(sample(10_000, 2)))) == size


def test_regularization_changes_without_the_points_and_fit_starts_again():
    points = sample(100, 2)
    density = SparseGridDensity(4).fit(sample(50, 3)).fit(points)
    density.regularization = 0.1
    assert_close(density.pdf(points), dense.pdf(points, points, 4, "modlinear", 0.1))


def test_shapes_and_the_outside():
    density = SparseGridDensity(3).fit(sample(50, 2))
    assert density.pdf([0.5, 0.5]).shape == ()
    assert density.pdf(np.empty((0, 2))).shape == (0,)
    assert density.pdf(np.full((4, 3, 2), 0.5, np.float32)).shape == (4, 3)
    assert density.pdf([[0.5, 1.01], [0.5, 0.5], [-1e300, 0]]).tolist() == [0, density.pdf([0.5, 0.5]), 0]
    assert SparseGridDensity(3).fit([0.2, 0.4]).pdf([0.1, 0.2, 0.3]).shape == (3,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.fit([[0.5, 0.5], [0.5, 1.5]]), "1.5 in row 1, column 1"),
        (lambda d: d.partial_fit([[0.5, 0.5], [np.nan, 0.5]]), "nan in row 1, column 0"),
        (lambda d: d.pdf([[0.5, np.inf]]), "inf in row 0, column 1"),
        (lambda d: d.partial_fit([[0.5, 0.5, 0.5]]), "2 columns"),
        (lambda d: d.partial_fit([[0.5, 0.5]], forgetting=1.5), "forgetting"),
        (lambda d: d.fit(np.empty((0, 2))), "at least one point"),
        (lambda d: d.fit(np.empty((3, 0))), "dimensions"),
        (lambda d: d.fit(np.zeros((1, 5000))), "GiB"),
        (lambda d: SparseGridDensity(20, dimensions=10_000), "GiB"),
        (lambda d: SparseGridDensity(2, "linear", dimensions=513), "from 1 to 512"),
        (lambda d: SparseGridDensity(10**9), "level"),
        (lambda d: SparseGridDensity(2.5), "level"),
        (lambda d: SparseGridDensity(basis="cubic"), "basis"),
        (lambda d: SparseGridDensity(regularization=np.nan), "regularization"),
        (lambda d: SparseGridDensity().pdf([[0.5]]), "fit"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    points = sample(30, 2)
    density = SparseGridDensity(4).fit(points)
    before = density.pdf(points)
    with pytest.raises(InputError, match=message):
        call(density)
    density.regularization = 1e-3
    np.testing.assert_array_equal(density.pdf(points), before)
