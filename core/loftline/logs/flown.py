"""A log's rows as the model sees them, thinned to a number that is quick to judge and to draw."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.conditioning import Conditioner
from loftline.logs.channels import LogError
from loftline.logs.samples import Samples
from loftline.spec import Spec

MOST_ROWS = 100_000  # they measure an RMS error to well under 1 %
CHUNK_ROWS = 1 << 17  # conditioned together, so that a long log is never copied whole


class Flown(NamedTuple):
    x: Floats
    y: Floats
    t: Floats | None


def condition(spec: Spec, samples: Samples) -> Flown:
    conditioner, chunks = Conditioner(spec), []
    # Rows are drawn at random, since every nth could fall in step with a periodic excitation.
    random, share = np.random.default_rng(0), MOST_ROWS / len(samples.x)
    for start in range(0, len(samples.x), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        x, y, t = conditioner.process(samples.x[rows], samples.y[rows], None if samples.t is None else samples.t[rows])
        kept = random.random(len(x)) < share
        chunks.append((x[kept], y[kept], np.empty(0) if t is None else t[kept]))
    x, y, t = map(np.concatenate, zip(*chunks, strict=True))
    if not len(x):
        raise LogError(
            f"none of the {len(samples.x):,} rows is left once the filters and lags have settled; "
            "the log needs longer runs without a gap"
        )
    return Flown(x, y, None if samples.t is None else t)


def spread(rows: Floats, most: int) -> Floats:
    """At most this many rows, from the whole of the log."""
    return np.take(rows, np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64), axis=0)
