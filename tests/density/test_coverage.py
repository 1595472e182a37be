import tracemalloc

import numpy as np
import pytest

from loftline import InputError, ModelFileError, read_spec
from loftline.density import Coverage, envelope, hats, neighbours, warm_up


def cube(inputs, formula=None):
    names = [f"x{k}" for k in range(inputs)]
    ranges = {name: {"range": [-1, 1]} for name in names}
    return read_spec({"inputs": ranges, "outputs": {"y": formula or " + ".join(names)}})


def flown(spec, *parts):
    coverage = Coverage(spec)
    for part in parts:
        coverage.update(part)
    return coverage


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def slab(rng, count, inputs, low=-1.0, high=0.0):
    """Uniform, with the first input between low and high."""
    return np.column_stack([rng.uniform(low, high, count), rng.uniform(-1, 1, (count, inputs - 1))])


def test_nothing_is_covered_before_any_data():
    view = Coverage(cube(3)).view()
    assert view.at(np.zeros((1, 3))) == 0
    assert not view.map("x0", "x1").coverage.any()
    assert view.frontier().x.shape == (0, 3)


@pytest.mark.parametrize("inputs", [1, 2, 5, 16, 64])
@pytest.mark.parametrize("count", [1, 40, 5000])
def test_high_where_flown_and_low_elsewhere(rng, inputs, count):
    rows = slab(rng, count, inputs)
    view = flown(cube(inputs), rows).view()
    assert view.at(rows).min() > 0.5 and view.at(rows).max() <= 1
    assert view.at(slab(rng, 200, inputs, 0.5, 1)).max() < 0.01
    assert not view.at(np.full((1, inputs), 1e100)).any()
    if count > 1000:
        assert np.median(view.at(slab(rng, 200, inputs))) > 0.8


@pytest.mark.parametrize("inputs", [1, 2, 9, 64])
def test_the_hole_between_two_regions_is_not_covered(rng, inputs):
    rows = rng.normal(0, 0.05, (4000, inputs)) + rng.choice([-0.6, 0.6], (4000, 1))
    view = flown(cube(inputs), rows).view()
    assert view.at(rng.normal(0, 0.02, (100, inputs))).max() < 0.01


def test_the_inside_of_a_loop_is_not_covered(rng):
    angle = rng.uniform(0, 2 * np.pi, 5000)
    view = flown(cube(3), np.column_stack([0.7 * np.cos(angle), 0.7 * np.sin(angle), np.sin(9 * angle) / 2])).view()
    assert view.at(np.zeros((1, 3))) < 0.01


@pytest.mark.parametrize("free", [0, 3])
def test_constant_and_collinear_inputs(rng, free):
    def rows(count):
        u = rng.uniform(-0.5, 0.5, count)
        return np.column_stack([u, -2 * u, np.full(count, 0.3), rng.uniform(-1, 1, (count, free))])

    view, fresh = flown(cube(3 + free), rows(5000)).view(), rows(200)
    assert np.median(view.at(fresh)) > 0.9
    for column in (1, 2):
        assert view.at(fresh + 0.2 * np.eye(3 + free)[column]).max() < 0.01


@pytest.mark.parametrize("inputs", [2, 9])
@pytest.mark.parametrize("count", [60, 500, 5000])
@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_long_cruise_leaves_earlier_manoeuvres_covered(rng, inputs, count, noise):
    manoeuvres, between = rng.uniform(-1, 1, (2, count, inputs))
    coverage = flown(cube(inputs), manoeuvres)
    before = coverage.view().at(between).mean()
    coverage.update(rng.normal(0.2, noise, (100_000, inputs)))
    assert coverage.view().at(manoeuvres).min() > 0.5
    assert coverage.view().at(between).mean() > 0.9 * before


@pytest.mark.parametrize("seed", range(6))
def test_flown_places_stay_covered_as_the_cloud_changes_shape(seed):
    rng = np.random.default_rng(seed)
    inputs = int(rng.integers(2, 10))
    coverage, phases = Coverage(cube(inputs)), []
    for _ in range(5):
        count, rank = int(10 ** rng.uniform(1.5, 4)), rng.integers(1, inputs + 1)
        waves = np.sin(np.arange(count)[:, None] * rng.uniform(0.01, 0.2, rank))
        mixing = rng.normal(0, 10 ** rng.uniform(-2, -0.5), (rank, inputs))
        phases.append(rng.uniform(-0.7, 0.7, inputs) + waves @ mixing)
        coverage.update(phases[-1])
        assert coverage.view().at(phases[-1][-10:]).min() > 0.5
    for phase in phases:
        assert np.quantile(coverage.view().at(phase), 0.02) > 0.5


def test_glitches_do_not_widen_the_envelope(rng):
    rows = slab(rng, 5000, 3)
    rows[::100, 1] = rng.choice([-1e100, 3e4, 7.0], 50)
    assert flown(cube(3), rows).view().at(slab(rng, 200, 3, 0.5, 1)).max() < 0.01


def test_units_and_unnamed_inputs_do_not_matter(rng):
    rows, queries = slab(rng, 300, 2), rng.uniform(-1, 1, (200, 2))
    ranges = {"t": {"range": [0, 1]}, "h": {"range": [0, 2048]}, "q": {"range": [-(2.0**-9), 2.0**-9]}}
    spec = read_spec({"inputs": ranges, "outputs": {"y": "s(h, q)"}})

    def convert(x):
        return np.column_stack([rng.normal(0, 1e6, len(x)), (x[:, 0] + 1) * 1024, x[:, 1] / 512])

    expected = flown(cube(2), rows).view().at(queries)
    np.testing.assert_allclose(flown(spec, convert(rows)).view().at(convert(queries)), expected, atol=1e-4)


def test_splitting_saving_and_restoring_change_nothing(rng):
    spec, rows = cube(4), rng.normal(0, 0.3, (6000, 4))
    whole, resumed = flown(spec, rows), Coverage(spec)
    for part in np.split(rows, np.sort(rng.integers(0, len(rows), 30))):
        saved, resumed = resumed.arrays(), Coverage(spec)
        resumed.restore(saved)
        resumed.update(part)
    np.testing.assert_equal(resumed.arrays(), whole.arrays())
    np.testing.assert_array_equal(resumed.view().at(2 * rows), whole.view().at(2 * rows))


def test_a_view_never_changes(rng):
    coverage, queries = flown(cube(3), slab(rng, 100, 3)), rng.uniform(-1, 1, (200, 3))
    view = coverage.view()
    before = view.at(queries)
    assert coverage.view() is view
    coverage.update(np.r_[queries, rng.uniform(-1, 1, (3000, 3))])
    np.testing.assert_array_equal(view.at(queries), before)
    assert coverage.view().at(queries).min() > 0.5 > before.min()


@pytest.mark.parametrize("name", ["landmarks", "whitening", "visited", "thinning", "limit"])
def test_a_damaged_state_is_refused(rng, name):
    coverage = flown(cube(3), slab(rng, 100, 3))
    good, other = coverage.arrays(), flown(cube(3), slab(rng, 50, 3, 0, 1)).arrays()
    damaged = [other[name][1:], other[name].astype(np.float16), np.tile(other[name], 100)]
    if name != "visited":
        damaged.append(np.full_like(other[name], 10**6 if name == "limit" else np.nan))
    for arrays in [*(other | {name: array} for array in damaged), {k: v for k, v in other.items() if k != name}]:
        with pytest.raises(ModelFileError, match=name):
            coverage.restore(arrays)
    np.testing.assert_equal(coverage.arrays(), good)


@pytest.mark.parametrize("inputs", [2, 16, 64])
def test_memory_stays_within_its_bound(rng, inputs):
    spec, rows = cube(inputs), rng.uniform(-1, 1, (10_000, inputs))
    warm_up()
    tracemalloc.start()
    flown(spec, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Coverage.nbytes(spec)


def test_nothing_compiles_after_warm_up(rng):
    warm_up()
    for inputs in (1, 4, 20):
        view = flown(cube(inputs), rng.uniform(-1, 0, (3000, inputs))).view()
        view.frontier()
        if inputs > 1:
            view.map("x1", "x0")
    kernels = [envelope.admit, hats.sweep]
    kernels += [neighbours.spread_out, neighbours.find_neighbours, neighbours.whiten_columns]
    assert [len(kernel.signatures) for kernel in kernels] == [1] * len(kernels)


def test_the_map_shows_the_pair_whatever_the_other_inputs(rng):
    rows = rng.uniform(-1, 1, (8000, 5))
    view = flown(cube(5), rows[(rows[:, 3] < 0) | (rows[:, 1] > 0)]).view()
    result = view.map("x3", "x1", 21)
    x3, x1 = np.meshgrid(result.first, result.second, indexing="ij")
    assert result.coverage[(x3 > 0.35) & (x1 < -0.35)].max() < 0.05
    assert np.quantile(result.coverage[(x3 < 0) | (x1 > 0)], 0.05) > 0.5


def test_the_map_of_a_two_input_model_is_its_coverage_and_ignores_unnamed_inputs(rng):
    view = flown(cube(4, "s(x0, x1)"), slab(rng, 500, 4)).view()
    result = view.map("x0", "x1", 9)
    rows = np.array([[a, b, 0, 0] for a in result.first for b in result.second])
    np.testing.assert_array_equal(result.coverage.ravel(), view.at(rows))
    along = view.map("x0", "x2", 9).coverage
    assert np.ptp(along, axis=1).max() == 0 and along[2, 0] > 0.9 and along[-1, 0] < 0.01
    assert (view.map("x2", "x3").coverage == 1).all()


@pytest.mark.parametrize("inputs", [2, 3])
def test_the_frontier_lines_the_edge_of_the_envelope(rng, inputs):
    view = flown(cube(inputs), slab(rng, 5000, inputs)).view()
    result = view.frontier(5)
    assert result.x.shape == (5, inputs) and abs(result.x).max() <= 1
    assert (result.x[:, 0] > 0).all() and (result.x[:, 0] < 0.5).all() and np.ptp(result.x[:, 1]) > 1
    np.testing.assert_array_equal(result.coverage, view.at(result.x))
    assert result.coverage.max() < 0.1 and view.at(result.flown).min() > 0.9


def test_a_full_range_has_no_frontier(rng):
    assert not len(flown(cube(2), rng.uniform(-1, 1, (5000, 2))).view().frontier().x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda view: view.map("x0", "speed"), "no input 'speed'"),
        (lambda view: view.map("x0", "x0"), "two different"),
        (lambda view: view.map("x0", "x1", 10**6), "resolution"),
        (lambda view: view.frontier(0), "count"),
        (lambda view: view.frontier(2.5), "count"),
    ],
)
def test_bad_questions_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(Coverage(cube(2)).view())
