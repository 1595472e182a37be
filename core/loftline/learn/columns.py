"""The columns of each output's design row, which is filtered and summed whole.

    basis | offsets | gains | rates | lags | slews | unexplained || target | terms

Those before the double bar multiply the coarse level's parameters. Offsets and gains are the *signatures*: what a
change of the system would multiply. The last columns are each term's detail, which is scored through the same filter.
"""

import numpy as np

from loftline.arrays import Floats, Records
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.timing.slewing import unlimited_servos
from loftline.simd import LANES
from loftline.spec import Spec

# Where each group starts in the row, its padded width, and the output's offsets among all rows and all covariances.
GROUPS = "offsets", "gains", "rates", "lags", "slews", "unexplained", "size"
PLACE = np.dtype([(name, "i8") for name in (*GROUPS, "width", "vector", "matrix")])


def place_columns(basis: CoarseBasis) -> Records:
    spec = basis.fine.spec
    places, servos = np.zeros(len(spec.outputs), PLACE), set(unlimited_servos(spec))
    for place, size, named, terms in zip(places, basis.sizes, spec.slopes, spec.terms, strict=True):
        controls = [spec.inputs[index] for index in named if index in spec.controls]
        timed = len(controls) <= tuning.MOST_TIMED_CONTROLS
        lagged = timed and any(entry.lag for entry in controls)
        slews = len(servos.intersection(named)) * len(tuning.TOP_SPEEDS)
        counts = 1 + len(named), len(controls), len(controls) * timed, len(controls) * lagged, slews * timed
        ends = np.cumsum([size, *counts, len(named) * bool(spec.instruments)])
        for group, end in zip(GROUPS, ends, strict=True):
            place[group] = end
        place["width"] = -(-(ends[-1] + 1 + len(terms)) // LANES) * LANES
    places["vector"] = np.cumsum(places["width"]) - places["width"]
    places["matrix"] = np.cumsum(places["size"] ** 2) - places["size"] ** 2
    return places


def span(place: np.void, first: str, end: str) -> slice:
    """From the start of one group to that of another, within the output's row."""
    return slice(int(place[first]), int(place[end]))


def parameter_span(place: np.void) -> slice:
    """An output's parameters among those of all outputs."""
    return slice(int(place["vector"]), int(place["vector"] + place["size"]))


def most_signatures(places: Records) -> int:
    return int((places["rates"] - places["offsets"]).max())


class Signatures:
    """Turns a table by output and signature into tables by output and input, and back."""

    def __init__(self, spec: Spec) -> None:
        self._shape = len(spec.outputs), len(spec.inputs)
        slopes, gains = [], []
        for output, named in enumerate(spec.slopes):
            slopes += [(output, index, 1 + k) for k, index in enumerate(named)]
            controls = [index for index in named if index in spec.controls]
            gains += [(output, index, 1 + len(named) + k) for k, index in enumerate(controls)]
        self._places = [np.array(found, np.int64).reshape(-1, 3).T for found in (slopes, gains)]

    def by_input(self, table: Floats) -> Floats:
        """Those of the slopes, and those of the gains."""
        result = np.zeros((2, *self._shape))
        for own, (outputs, inputs, signatures) in zip(result, self._places, strict=True):
            own[outputs, inputs] = table[outputs, signatures]
        return result

    def fill(self, table: Floats, slopes: Floats, gains: Floats) -> None:
        for own, (outputs, inputs, signatures) in zip((slopes, gains), self._places, strict=True):
            table[outputs, signatures] = own[outputs, inputs]
