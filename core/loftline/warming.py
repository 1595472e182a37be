"""Having every kernel ready before the first sample, in groups that can be compiled side by side."""

from functools import cache

import numpy as np

from loftline import density
from loftline.arrays import Floats
from loftline.basis.design import build_design
from loftline.basis.layout import Layout
from loftline.basis.tables import build_tables
from loftline.compiling import Progress, load_kernels
from loftline.conditioning import Actuators, Conditioner
from loftline.dab import Smoother
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.columns import place_columns
from loftline.learn.learner import Learner
from loftline.learn.persistence import read_knowledge
from loftline.learn.samples import new_samples
from loftline.model import Model
from loftline.publish import Publisher
from loftline.spec import read_spec
from loftline.streams import Stream

_SPEC = read_spec(
    {
        "inputs": {
            "a": {"range": [0, 1], "cells": 19},
            "u": {"range": [0, 1], "cells": 19, "control": True, "lag": 0.01},
        },
        "outputs": {"large": "s(a, u) + s(a, u, cells=30)", "small": "u*s(a, cells=1) + s(u, cells=1)"},
    }
)


def warm_up(progress: Progress = lambda _done, _total: None) -> None:
    """Compile or load every kernel that learning, evaluating and assessing use. A second call does nothing."""
    load_kernels([_learn, _answer, _assess_and_rebuild], progress)


def _flight() -> tuple[Floats, Floats, Floats]:
    """Its control reverses."""
    t = np.arange(600) / 100
    x = (1 + np.sin(np.outer(t, [3.0, 7.0]))) / 2
    return x, np.outer(x[:, 1] * np.where(t < 5, 1, -5), [1, 1]), t


def _new_learner(basis: CoarseBasis) -> Learner:
    return Learner(basis, build_design(basis.fine, build_tables(basis.fine)), Smoother())


@cache
def _learn() -> None:
    """The longest job, so it makes no `Model`, which would compile some of the others' kernels first."""
    basis = CoarseBasis(Layout(_SPEC))
    _new_learner(basis).learn(Stream(_SPEC, place_columns(basis), "").source, *_flight(), 1.0)


@cache
def _answer() -> None:
    x, y, t = _flight()
    Publisher(layout := Layout(_SPEC), build_tables(layout))
    density.warm_up()
    Actuators(_SPEC).advance(x, t)
    Conditioner(_SPEC).process(x, y, t)


@cache
def _assess_and_rebuild() -> None:
    Model(_SPEC).assess([0.5, 0.5])
    learner = _new_learner(basis := CoarseBasis(layout := Layout(_SPEC)))
    knowledge = read_knowledge(layout, learner.arrays())._replace(recent=new_samples(layout, 1))
    _new_learner(basis).start_from(knowledge)  # as from an old file that holds samples
    learner.warm_up()
