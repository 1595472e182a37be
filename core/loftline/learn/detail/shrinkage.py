"""How large each term's detail may be: the prior variance of its coefficients, chosen by how well they predict.

If that variance is right, a new sample's residual is uncorrelated with the detail's prediction. A positive correlation
shows that the detail is shrunk too far, and a negative one that it fits noise.
"""

from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats, Ints, Records
from loftline.basis.design import Design
from loftline.basis.row import Record, depends_on
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.detail.cells import Active
from loftline.optimum.prior import AXIS_VARIANCE, TERM_VARIANCE
from loftline.saved import Derived
from loftline.spec import Term

TERM = np.dtype(
    [
        ("log_share", "f8"),  # of the output's variance, in each coefficient's prior
        ("along", "f8"),  # sums over new samples: of the innovation times this term's prediction,
        ("power", "f8"),  # and of that prediction squared
        ("scatter", "f8"),  # the running mean of the square of the first over the second
    ]
)
OUTPUT = np.dtype(
    [
        ("weight", "f8"),  # of the samples in those sums
        ("power", "f8"),  # the sum of the squares of its terms' predictions
        ("noise", "f8"),  # its variance, times the samples that are worth one
        ("use", "f8"),  # the running mean of the predictions' power, over the noise's variance
    ]
)


class Shrinkage(NamedTuple):
    terms: Records
    outputs: Records
    priors: Floats  # (pieces): a coefficient's prior variance
    ridges: Floats  # (pieces): the noise over that
    roughness: Floats  # (pieces): what multiplies the roughness penalty
    tails: Floats  # (pieces): what multiplies a cell's own roughness to lift that penalty
    term_of_piece: Derived[Ints]
    first_term: Derived[Ints]  # (outputs + 1)
    expected: Derived[Floats]  # (terms): `log_share` before any data
    alone: Derived[Flags]  # (1): see `detail.level.is_alone`


def new_shrinkage(basis: CoarseBasis) -> Shrinkage:
    layout = basis.fine
    shares = [_left_out(placed.term, parts) for placed, parts in zip(layout.terms, basis.parts, strict=True)]
    expected = np.log(np.clip(shares, *tuning.DETAIL_SHARE_RANGE))
    terms, numbers = np.zeros(len(layout.terms), TERM), {placed.offset: k for k, placed in enumerate(layout.terms)}
    terms["log_share"] = expected
    first_term = np.cumsum([0, *map(len, layout.spec.terms)])
    term_of_piece = np.array([numbers[piece.placed.offset] for piece in layout.pieces], np.int64)
    outputs, (priors, ridges, roughness) = np.zeros(len(layout.spec.outputs), OUTPUT), np.zeros((3, len(layout.pieces)))
    return Shrinkage(
        terms,
        outputs,
        priors,
        ridges,
        roughness,
        np.zeros(len(priors)),
        term_of_piece,
        first_term,
        expected,
        np.array([basis.bare]),
    )


def _left_out(term: Term, parts: list[Term]) -> float:
    """Roughly the prior variance of the term's modes that its parts lack, if an axis's n-th has 1/n³ of its first's."""

    def held(whole: Term, inputs: tuple[int, ...]) -> float:
        sizes = {axis.input: axis.size for axis in whole.axes}
        return prod(AXIS_VARIANCE * (1 - sizes.get(index, 1) ** -2.0) for index in inputs)

    if not parts:
        return tuning.BARE_SHARE
    axes = [axis.input for axis in term.axes]
    subsets = (subset for count in range(len(axes) + 1) for subset in combinations(axes, count))
    return TERM_VARIANCE * sum(held(term, s) - max(held(part, s) for part in parts) for s in subsets)


@inline
def is_redundant(shrinkage: Shrinkage, piece: int) -> bool:
    """Whether the coarse level holds as good as all of this piece's term."""
    return bool(shrinkage.expected[shrinkage.term_of_piece[piece]] <= np.log(tuning.DETAIL_SHARE_RANGE[0]))


@inline
def observe(shrinkage: Shrinkage, output: int, active: Active, count: int) -> None:
    """Take in the last prediction, at a sample that the detail has not been taught."""
    own = shrinkage.outputs[output]
    own.weight += 1.0
    for k in range(count):
        own.power += active.effect[k] ** 2


@inline
def score(shrinkage: Shrinkage, output: int, whitened: Floats, innovation: float, weight: float) -> None:
    """Both are whitened, so that the detail gets no credit for slow noise or for the bias of feedback."""
    for number in range(shrinkage.first_term[output], shrinkage.first_term[output + 1]):
        term, predicted = shrinkage.terms[number], whitened[number - shrinkage.first_term[output]]
        term.along += weight * innovation * predicted
        term.power += weight * predicted * predicted


@inline
def adapt(shrinkage: Shrinkage, design: Design, output: int, slopes: Floats, statistics: Record) -> None:
    bare = shrinkage.alone[0]
    own, scale = shrinkage.outputs[output], max(statistics.variance, statistics.noise, 1e-300)
    noise = max(statistics.noise, tuning.NOISELESS**2 * scale)
    own.noise = noise * statistics.correlation
    if own.weight >= tuning.SCORE_SAMPLES:
        for number in range(shrinkage.first_term[output], shrinkage.first_term[output + 1]):
            term, expected = shrinkage.terms[number], shrinkage.expected[number]
            found = term.along / np.sqrt(term.power + 1e-300)
            term.scatter += tuning.SCATTER_RATE * (found * found - term.scatter)
            found = min(max(found / np.sqrt(max(term.scatter, 1.0)), -tuning.MAX_SCORE), tuning.MAX_SCORE)
            term.log_share += tuning.SHARE_RATE * (found - tuning.SCORE_MARGIN)
            least = max(np.log(tuning.DETAIL_SHARE_RANGE[0]), tuning.LEAST_SHARE_POWER * expected)
            term.log_share = min(max(term.log_share, least), np.log(tuning.DETAIL_SHARE_RANGE[1]))
            term.along = term.power = 0.0
        own.use += tuning.USE_RATE * (min(own.power / (own.weight * noise), 1.0) - own.use)
        own.weight = own.power = 0.0
    size = scale
    for piece in range(design.tables.first_piece[output], design.tables.first_piece[output + 1]):
        whole = design.tables.pieces[piece]
        if whole.live == whole.controls:  # a term's first piece
            size = scale
            for k in range(design.outputs[output].slopes):
                size += tuning.SLOPE_SHARE * slopes[k] ** 2 * depends_on(whole, design.named[output, k])
        shrinkage.tails[piece] = 0.0 if bare else tuning.ROUGHNESS_TAIL / size
        shrinkage.roughness[piece] = (tuning.BARE_ROUGHNESS if bare else tuning.ROUGHNESS) * noise / size
        shrinkage.priors[piece] = size * np.exp(shrinkage.terms[shrinkage.term_of_piece[piece]].log_share)
        tied = min(1.0, tuning.CELL_FREEDOM / whole.block)
        shrinkage.ridges[piece] = tied * own.noise / (shrinkage.priors[piece] + 1e-300)


def expect_at_least(shrinkage: Shrinkage, term: int, share: float) -> None:
    """The term's detail was set from outside, to about this share of the output's variance."""
    share = min(max(share, 1e-300), tuning.DETAIL_SHARE_RANGE[1])
    shrinkage.terms["log_share"][term] = max(shrinkage.terms["log_share"][term], np.log(share))
