"""Quick runs of `benchmarks.fuzz` and `benchmarks.limits`, on one server whose memory is capped."""

import sys

import pytest

if sys.platform != "linux":
    pytest.skip("capping another process's memory needs Linux", allow_module_level=True)

from benchmarks.fuzz import openapi
from benchmarks.fuzz.files import files
from benchmarks.fuzz.frames import bodies, frames
from benchmarks.fuzz.specs import formulas, specs
from benchmarks.fuzz.target import Target
from benchmarks.limits import disk, traffic
from benchmarks.limits import specs as spec_limits

LIMITS = spec_limits.QUICK | traffic.QUICK


@pytest.fixture(scope="module")
def target():
    with Target() as target:
        yield target


@pytest.mark.parametrize(("case", "count"), [(frames, 3), (bodies, 3), (formulas, 6), (specs, 30), (files, 16)])
def test_no_failure_crash_or_hang(target, case, count):
    assert list(target.run(case, range(count))) == []
    assert target.counts.pop("accepted") > 0


@pytest.mark.parametrize("label", LIMITS)
def test_a_limit_holds(target, label):
    LIMITS[label](target)
    assert not target.errors()


def test_a_full_disk(target):
    disk.full_disk(target, disk.file_size_limit(target))


def test_the_api_keeps_to_its_description(target):
    passed, report = openapi.check(target, 2, "fuzzing", "wing")
    assert passed, report
