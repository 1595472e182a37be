import copy
import threading
import tracemalloc

import numpy as np
import pytest

from loftline import read_spec
from loftline.basis.layout import Layout
from loftline.basis.tables import build_tables
from loftline.publish import Publisher
from loftline.publish.buffers import Snapshots

SIZE = 100_000


def publisher(number=0):
    inputs = {"a": {"range": [0, 1], "cells": 100}, "u": {"range": [-1, 1], "cells": 100, "control": True}}
    layout = Layout(read_spec({"inputs": inputs, "outputs": {"y": "u*s(a, u)"}}))
    return Publisher(layout, build_tables(layout), number)


def test_versions_are_numbered_and_immutable():
    source = publisher(number=5)
    coefficients, affine, gains = np.ones(source.layout.size), np.zeros((1, 3)), np.ones((1, 2))
    first = source.publish(coefficients, None, affine, gains, None, None)
    coefficients[:], affine[:], gains[:] = 3, 3, 3
    assert (first.number, source.publish(coefficients, None, affine, gains, None, None).number) == (5, 6)
    assert first.evaluate([0.3, 0.5]).value == pytest.approx([0.5])
    assert copy.deepcopy((source, first))[1].evaluate([0.3, 0.5]).value == pytest.approx([0.5])
    for array in (first.coefficients, first.affine, first.gains):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        first.number = 9


def test_a_reader_who_keeps_even_a_slice_is_never_disturbed():
    rng, source, snapshots, held = np.random.default_rng(0), np.zeros(SIZE), Snapshots(SIZE), []
    for _ in range(400):
        changed = rng.integers(SIZE, size=rng.choice([0, 5, 500, 20_000], p=[0.1, 0.7, 0.18, 0.02]))
        source[changed] = rng.normal(size=len(changed))
        newest = snapshots.take(source, None if rng.random() < 0.02 else changed)
        changed[:] = 0  # the learner reuses this array
        assert np.array_equal(newest, source)
        if rng.random() < 0.2:
            held.append((newest[1:], source[1:].copy()))
        if held and rng.random() < 0.25:
            assert np.array_equal(*held.pop(rng.integers(len(held))))


def test_only_what_changed_is_copied_and_nothing_is_allocated():
    source, snapshots = np.zeros(SIZE), Snapshots(SIZE)
    recent = [snapshots.take(source, np.array([0])) for _ in range(3)][1:]
    source[:] = 1  # a full copy would give itself away
    tracemalloc.start()
    for index in range(1, 500):
        recent = [recent[-1], snapshots.take(source, np.array([index]))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert recent[-1].sum() == 500
    assert peak < source.nbytes / 10


def test_each_reply_comes_from_one_version_while_a_gain_flips():
    source, stop = publisher(), threading.Event()
    everything = np.arange(source.layout.size)
    newest = [source.publish(np.full(len(everything), 2.0), None, np.zeros((1, 3)), np.ones((1, 2)), None, None)]

    def flip():
        while not stop.is_set():
            number = newest[0].number + 1
            coefficients, gains = np.full(len(everything), 2.0 + number), np.array([[1.0, (-1.0) ** number]])
            newest[0] = source.publish(coefficients, everything, np.zeros((1, 3)), gains, None, None)

    writer, seen = threading.Thread(target=flip), set()
    x = np.random.default_rng(0).uniform(0.1, 1, (20_000, 2))  # enough for the kernel to let the writer run
    writer.start()
    try:
        while len(seen) < 20:
            reply = newest[0].evaluate(x)
            slope = (-1) ** reply.version * (2 + reply.version)
            np.testing.assert_allclose(reply.jacobian[:, 0, 1], slope)
            np.testing.assert_allclose(reply.value[:, 0], slope * x[:, 1])
            seen.add(reply.version)
    finally:
        stop.set()
        writer.join()
