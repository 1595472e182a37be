import ctypes
import re
import subprocess

import numpy as np
import pytest

from benchmarks.versions import random_version
from loftline import InputError
from loftline.export import to_c
from tests.export.cases import SPECS, assert_agrees, case
from tests.programs import program

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wvla", "-Werror", "-O2"]


def build(folder, header, source):
    (folder / "aero.h").write_text(header, "ascii")
    (folder / "aero.c").write_text(source, "ascii")
    # With no library, and no symbol left undefined, it can neither allocate nor call anything.
    alone = ["-ffreestanding", "-fno-stack-protector", "-nostdlib", "-Wl,--no-undefined"]
    subprocess.run(
        [program("gcc"), *STRICT, *alone, "-shared", "-fPIC", "aero.c", "-o", "aero.so"], cwd=folder, check=True
    )
    return ctypes.CDLL(str(folder / "aero.so"))


def call(library, *arrays):
    return library.aero_evaluate(*(None if array is None else array.ctypes for array in arrays))


@pytest.mark.parametrize("name", SPECS)
def test_c_agrees_with_evaluate_and_keeps_names_as_text(tmp_path, name):
    version, x = case(name)
    library, spec = build(tmp_path, *to_c(version, "aero")), version.layout.spec
    value, jacobian = np.zeros((len(x), len(spec.outputs))), np.zeros((len(x), *version.gains.shape))
    codes = [call(library, *row) for row in zip(x, value, jacobian, strict=True)]
    assert_agrees(version, x, value, jacobian)
    assert codes == (~version.evaluate(x).inside).tolist()
    assert library.aero_self_test() == 0
    for symbol, names in (("aero_input_names", spec.input_names), ("aero_output_names", spec.output_names)):
        assert tuple(text.decode() for text in (ctypes.c_char_p * len(names)).in_dll(library, symbol)) == names


def test_c_writes_nothing_for_nan_or_overflow_and_needs_no_jacobian(tmp_path):
    version = random_version({"inputs": {"a": {"range": [0, 1]}}, "outputs": {"y": "a*a*a*s(a)"}})
    library, value, jacobian = build(tmp_path, *to_c(version, "aero")), np.zeros(1), np.zeros(1)
    assert [call(library, np.array([x]), value, jacobian) for x in (np.nan, -np.inf, 1e99)] == [-1, -1, -2]
    assert value == jacobian == 0
    assert call(library, np.array([0.5]), value, None) == 0
    assert value == pytest.approx(version.evaluate([0.5]).value, abs=1e-13)


def test_the_self_test_notices_single_precision(tmp_path):
    header, source = to_c(case("mixed")[0], "aero")
    narrowed = re.sub(r"coefficients\[index\]", r"(float)\g<0>", source)
    assert build(tmp_path, header, narrowed).aero_self_test() > 0


@pytest.mark.parametrize("name", ["", "3d", "a b", "a;b", "_a", "é", "a\n", "../a", "a" * 49])
def test_a_name_that_is_no_identifier_is_refused(name):
    with pytest.raises(InputError, match="cannot name an export"):
        to_c(case("line")[0], name)
