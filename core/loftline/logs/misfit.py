"""How badly a trial set of lags explains a log: a quick polynomial stand-in for the full fit."""

from collections.abc import Callable
from itertools import combinations_with_replacement, pairwise

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.conditioning import Conditioner
from loftline.logs.channels import LogError
from loftline.logs.clock import usual_step
from loftline.spec import Spec

LONGEST_LAG_S = 2.0  # a jet engine's
LAGS_A_STRETCH = 25  # a lag can be seen only in unbroken time many times its length
# Of a long log, only the liveliest stretches are searched. Of their rows, evenly spread ones are scored.
STRETCHES, STRETCH_ROWS, STRETCH_S = 4, 16_384, 30.0
LONGEST_STRETCH = 8  # times STRETCH_ROWS: how far a fast log's stretch grows to last STRETCH_S
LIVELINESS_STRIDE = 8  # rows; a spread needs only some of them
SCORED_ROWS = 16_384
BLOCKS = 16  # of time: enough for a standard error, and each still far longer than a lag
LEAST_ROWS = 4 * BLOCKS
MOST_FEATURES = 100  # an output; past this, polynomials of lower degree stand in for its splines
REWEIGHTINGS = 3  # of the blocks; a tumble has lost its weight by then
RESTART_STEPS = 1000  # put between flights: a gap at which the filters surely restart
ROUNDING = 1e-9  # of a signal's size: a smaller spread is no motion
# In variances of the standardised features and output:
RIDGE = 1e-9  # only to make collinear features solvable
LEAST_ERROR = 1e-12  # keeps the logarithm of an exact fit finite

Lags = tuple[float, ...]


class Misfit:
    """Given lags and a delay: each block of time's log squared error, summed over the outputs that they act on."""

    def __init__(self, spec: Spec, spec_at: Callable[[Lags, float], Spec], x: Floats, y: Floats, t: Floats) -> None:
        lagged = [index for index, entry in enumerate(spec.inputs) if entry.lag == "auto"]
        self.step = usual_step(t[: STRETCHES * STRETCH_ROWS])
        stretch = int(np.clip(STRETCH_S / (self.step or 1), STRETCH_ROWS, LONGEST_STRETCH * STRETCH_ROWS))
        rows = _liveliest(x, lagged, stretch)
        self._x, self._y, self._t = x[rows], y[rows], t[rows]
        self._spec_at, self._known = spec_at, dict[tuple[Lags, float], Floats]()
        self._monomials = {
            output: _monomials(spec, output) for output, named in enumerate(spec.slopes) if set(named) & set(lagged)
        }
        # Times repeat from flight to flight, so rows are told apart by a clock that only jumps at a restart.
        steps = np.diff(self._t, prepend=self._t[0])
        self._t = np.cumsum(np.where(steps < 0, RESTART_STEPS * self.step + 1, steps))
        # A restart drops rows until the lag has settled. All trials are scored on those that the longest leaves.
        self.longest = min(LONGEST_LAG_S, len(rows) * self.step / LAGS_A_STRETCH)
        unlagged = len(self._conditioned((0.0,) * len(lagged))[2])
        while 2 * len(times := self._conditioned((self.longest,) * len(lagged))[2]) < unlagged:
            self.longest /= 2
        if len(times) < LEAST_ROWS:
            raise LogError(f'only {len(times)} rows come in unbroken runs, too few for lag = "auto"; give the lag in s')
        self._scored = times[:: -(-len(times) // SCORED_ROWS)]

    def __call__(self, lags: Lags, delay: float) -> Floats:
        if (lags, delay) not in self._known:
            x, y, t = self._conditioned(lags, delay)
            rows = np.minimum(np.searchsorted(t, self._scored), len(t) - 1)
            x, y = x[rows].T.copy(), y[rows].T
            x = (x - x.mean(axis=1, keepdims=True)) / np.maximum(x.std(axis=1, keepdims=True), _floor(x))
            self._known[lags, delay] = np.zeros(BLOCKS)
            for output, monomials in self._monomials.items():
                features = np.array([x[list(factors)].prod(axis=0) for factors in monomials])
                self._known[lags, delay] += _block_costs(features, y[output])
        return self._known[lags, delay]

    def _conditioned(self, lags: Lags, delay: float = 0.0) -> tuple[Floats, Floats, Floats]:
        x, y, t = Conditioner(self._spec_at(lags, delay)).process(self._x, self._y, self._t)
        assert t is not None
        return x, y, t


def _floor(x: Floats) -> Floats:
    """A spread below which a row of x holds only rounding."""
    return np.asarray(ROUNDING * np.abs(x).max(axis=1, keepdims=True) + np.finfo(float).tiny)


def _liveliest(x: Floats, columns: list[int], length: int) -> Ints:
    if len(x) <= STRETCHES * length:
        return np.arange(len(x))
    count = max(STRETCHES, len(columns))
    length = max(STRETCHES * length // count, STRETCH_ROWS // 2)
    starts = np.arange(0, len(x) - length + 1, length)
    spread = np.array([x[start : start + length : LIVELINESS_STRIDE, columns].std(axis=0) for start in starts])
    # Each input gets its turn to choose, since test points excite one control at a time.
    ranked = dict.fromkeys(np.argsort(-spread, axis=0).ravel().tolist())
    chosen = sorted(list(ranked)[:count])
    return (starts[chosen, None] + np.arange(length)).ravel()


def _monomials(spec: Spec, output: int) -> list[tuple[int, ...]]:
    for degree in (3, 2, 1):
        found = {(), *((index,) for index in spec.slopes[output])}
        for term in spec.terms[output]:
            for power in range(degree + 1):
                for factors in combinations_with_replacement([axis.input for axis in term.axes], power):
                    # Inputs are centred here, so a product brings its factors along.
                    found |= {factors, tuple(sorted(factors + term.multipliers))}
        if len(found) <= MOST_FEATURES:
            break
    return sorted(found)


def _block_costs(features: Floats, y: Floats) -> Floats:
    """Blocks that fit badly, such as a tumble, are weighed down; the logarithm keeps them from ruling the sum."""
    y = (y - y.mean()) / (y.std() or 1.0)
    table = np.vstack([features, y])
    edges = np.linspace(0, len(y), BLOCKS + 1).astype(int)
    grams = np.array([table[:, a:b] @ table[:, a:b].T / (b - a) for a, b in pairwise(edges)])
    variances = np.ones(BLOCKS)
    for _ in range(REWEIGHTINGS):
        gram = np.tensordot(variances.min() / variances, grams, 1)
        solution = np.append(np.linalg.solve(gram[:-1, :-1] + RIDGE * np.eye(len(features)), gram[:-1, -1]), -1.0)
        errors = np.maximum(grams @ solution @ solution, 0)
        variances = errors + np.median(errors) + LEAST_ERROR
    return np.asarray(np.log(variances))
