"""Specs, and versions of them with random coefficients, for checking and timing what reads them."""

import numpy as np

from loftline import read_spec
from loftline.basis.layout import Layout
from loftline.basis.tables import build_tables
from loftline.publish import Publisher

# Uneven knots, mixed degrees, repeated multipliers, two controls in a term, and a neutral away from zero.
MIXED = {
    "inputs": {
        "alpha": {"range": [-0.2, 0.6], "cells": 3},
        "mach": {"knots": [0.1, 0.4, 0.6, 0.7, 0.8], "degree": 5},
        "q": {"range": [-0.02, 0.02], "cells": 2, "degree": 2},
        "de": {"range": [-0.4, 0.4], "cells": 2, "control": True},
        "throttle": {"range": [0.2, 1.0], "cells": 2, "control": True, "neutral": 0.5},
    },
    "outputs": {
        "Cm": "s(alpha, de) + s(mach, q, alpha) + q*s(alpha) + throttle*s(de, mach) + alpha*alpha*de",
        "CX": "s(alpha, de) + alpha*s(alpha) + s(de, throttle, alpha) + q*s(alpha)",
        "CZ": "alpha + de",
    },
}


def dense_spec(rank, cells, outputs=1, **axis):
    """Each output is one spline in all the inputs. They run from 0 to 1, unless `axis` says otherwise."""
    inputs = {f"x{k}": {"range": [0, 1], "cells": cells} | axis for k in range(rank)}
    return {"inputs": inputs, "outputs": {f"y{k}": f"s({', '.join(inputs)})" for k in range(outputs)}}


def random_version(spec, seed=0, faulty=False):
    """With `faulty`, the controls' gains are not 1."""
    rng, layout = np.random.default_rng(seed), Layout(read_spec(spec))
    gains = np.ones((len(layout.spec.outputs), len(layout.spec.inputs)))
    if faulty:
        gains[:, layout.spec.controls] = rng.uniform(-1, 2, (len(gains), len(layout.spec.controls)))
    affine = rng.normal(size=(len(gains), 1 + gains.shape[1])) / np.r_[1, layout.half_range]
    return Publisher(layout, build_tables(layout)).publish(
        rng.normal(size=layout.size), None, affine, gains, None, None
    )


def random_points(version, count, spread=1.0, seed=1):
    """With a spread above 1, some lie beyond the ranges."""
    layout = version.layout
    return layout.centre + layout.half_range * np.random.default_rng(seed).uniform(
        -spread, spread, (count, len(layout.low))
    )
