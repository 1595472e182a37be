import copy
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from benchmarks.versions import MIXED, random_points, random_version
from loftline import InputError
from loftline.publish import kernel


@pytest.fixture(scope="module")
def version():
    return random_version(MIXED)


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


KINDS = {
    "list": np.ndarray.tolist,
    "float32": lambda x: x.astype(np.float32),
    "big-endian": lambda x: x.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "read-only": lambda x: read_only(x.copy()),
    "unaligned": unaligned,
    "subclass": lambda x: x.view(np.recarray),
}


@pytest.mark.parametrize("lead", [(), (1,), (6,), (2, 3), (0,)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_any_kind_and_leading_shape_gives_the_same_answer_from_the_same_machine_code(version, kind, lead):
    rows = random_points(version, int(np.prod(lead))).astype(np.float32).astype(float)
    estimate, expected = version.evaluate(KINDS[kind](rows.reshape(*lead, 5))), version.evaluate(rows)
    np.testing.assert_array_equal(estimate.value, expected.value.reshape(*lead, 3), strict=True)
    np.testing.assert_array_equal(estimate.jacobian, expected.jacobian.reshape(*lead, 3, 5), strict=True)
    assert estimate.inside.shape == lead
    assert len(kernel._evaluate.signatures) == 1


def test_with_one_input_a_number_is_a_point_and_a_flat_list_is_many():
    version = random_version({"inputs": {"u": {"range": [0, 3]}}, "outputs": {"y": "s(u)"}})
    many = version.evaluate(np.array([1.0, 2.0]))
    assert many.jacobian.shape == (2, 1, 1)
    assert version.evaluate(2).value.tolist() == many.value[1].tolist()


@pytest.mark.parametrize("x", [np.zeros(4), np.zeros((5, 2)), np.zeros(10), np.array(0.0), 1.0], ids=str)
def test_the_wrong_number_of_inputs_is_an_error_that_lists_them(version, x):
    with pytest.raises(InputError, match="alpha, mach, q, de, throttle"):
        version.evaluate(x)


@pytest.mark.parametrize("x", [None, "abcde", {}, [[0] * 5, [0]], np.zeros(5, complex), np.zeros(5, object)], ids=str)
def test_what_is_not_numbers_is_an_error(version, x):
    for out in (None, (np.empty(3), np.empty((3, 5)))):
        with pytest.raises(InputError, match="x must"):
            version.evaluate(x, out)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_nan_is_an_error_that_names_row_and_column_and_leaves_out_alone(version, bad):
    x = random_points(version, 3)
    out = version.evaluate(x)
    before, x[0, 0], x[1, 3] = copy.deepcopy(out), 0.0, bad
    with pytest.raises(InputError, match=r"row 1, column 3 \(de\)"):
        version.evaluate(x, out)
    np.testing.assert_array_equal(out.value, before.value)
    for call in (version.evaluate, version.assess):
        with pytest.raises(InputError, match=r"row 0, column 3 \(de\)"):
            call(x[1])


def test_a_result_that_overflows_is_an_error_and_is_not_left_in_out():
    version = random_version({"inputs": {"a": {"range": [0, 1]}}, "outputs": {"y": "a", "z": "a*a*a*s(a)"}})
    out = version.evaluate([[0.5], [0.5]])
    with pytest.raises(InputError, match=r"z overflows at row 1 of x, where a is 1e\+99"):
        version.evaluate([[0.5], [1e99]], out)
    assert np.isnan(out.value).all() and np.isnan(out.jacobian).all()
    with pytest.raises(InputError, match="overflows"):
        version.evaluate(np.array([1e99]))


@pytest.mark.parametrize("rows", [0, slice(None)], ids=["point", "batch"])
def test_out_is_written_in_place(version, rows):
    x = random_points(version, 5, spread=3)[rows]
    newer = msgspec.structs.replace(random_version(MIXED, seed=1), number=7)
    expected, out = newer.evaluate(x), version.evaluate(random_points(version, 5)[rows])
    arrays = out.value, out.jacobian
    assert newer.evaluate(x, out=out) is out and out.version == 7
    np.testing.assert_array_equal(out.inside, expected.inside)
    pair = np.empty_like(out.value), np.empty_like(out.jacobian)
    assert newer.evaluate(x.tolist(), out=pair).value is pair[0]
    for value, jacobian in (arrays, pair):
        np.testing.assert_array_equal(value, expected.value)
        np.testing.assert_array_equal(jacobian, expected.jacobian)


@pytest.mark.parametrize(
    ("jacobian", "message"),
    [
        (np.zeros((5, 3)), r"shape \(5, 3\)"),
        (np.zeros(15), r"shape \(15,\)"),
        (np.zeros((1, 3, 5)), r"shape \(1, 3, 5\)"),
        (np.zeros((3, 5), np.float32), "float32"),
        (np.zeros((3, 5), np.int64), "int64"),
        (np.zeros((3, 5), order="F"), "Fortran"),
        (read_only(np.zeros((3, 5))), "read-only"),
        (np.zeros((3, 5)).tolist(), "is a list"),
        (None, "is a NoneType"),
    ],
)
def test_an_unusable_out_is_an_error_that_writes_nothing(version, jacobian, message):
    value = np.zeros(3)
    with pytest.raises(InputError, match=f"out's jacobian.*{message}"):
        version.evaluate(version.layout.centre, out=(value, jacobian))
    assert not value.any()


def test_out_must_be_a_pair_that_shares_no_memory(version):
    x, jacobian = version.layout.centre.copy(), np.zeros((3, 5))
    with pytest.raises(InputError, match="pair"):
        version.evaluate(x, out=jacobian)
    for out in ((x[:3], jacobian), (jacobian[2, 2:], jacobian)):
        with pytest.raises(InputError, match="share memory"):
            version.evaluate(x, out=out)


def test_assess_gives_its_answers_the_shape_of_x(version):
    def assess(_, readout):
        readout.jacobian_std[:], readout.identified[:] = readout.x[:, None], readout.x[:, None] > 0

    envelope = SimpleNamespace(cover=lambda rows, out: np.copyto(out, rows[:, 1]))
    parts = {"trust": SimpleNamespace(assess=assess, unavailable=()), "coverage": SimpleNamespace(envelope=envelope)}
    x = random_points(version, 6).reshape(2, 3, 5)
    assessment = msgspec.structs.replace(version, **parts).assess(x.tolist())
    np.testing.assert_array_equal(assessment.jacobian_std[:, :, 2], x)
    np.testing.assert_array_equal(assessment.identified[:, :, 0], x > 0)
    np.testing.assert_array_equal(assessment.coverage, x[..., 1])
