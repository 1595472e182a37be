"""The stretches of a flight in which the controls are excited, and the window that is worth fitting."""

from dataclasses import dataclass

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.logs.clock import end_to_end, usual_step
from loftline.logs.collinearity import standardised
from loftline.logs.flown import Flown
from loftline.logs.samples import Samples
from loftline.spec import Spec

BLOCK_S, FEWEST_ROWS, FEWEST_BLOCKS = 2.0, 10, 8  # a block holds a manoeuvre, and enough rows for a spread
MOST_ROWS = 500_000  # a longer log is thinned, since a block's travel needs only some of its rows
LIVELY_SHARE = 0.1  # of the blocks: the median of the liveliest is what excitation looks like in this log
EXCITED = 0.2  # of that motion
BRIDGED_BLOCKS = 2  # a pause this short does not end a stretch
# A crash or a rough launch lies in this share at either end of the excited time. A line misses it by this many times
# its error in the roughest tenth of the rest.
UPSET_SHARE, UPSET_RATIO, ROUGH_QUANTILE = 0.15, 3.0, 0.9
WORTH_CUTTING = 0.05  # of the log
UNEXPLAINED = 0.7  # of the output's motion there, which is half of its power
RCOND = 1e-6  # of the largest singular value: less is an input that never moved
MOST_LISTED = 6  # stretches, so that they fit in a line or two


@dataclass(frozen=True)
class Stretches:
    excited: list[tuple[float, float]]  # on the log's clock, with later flights laid after the first
    share: float  # of the log
    window: tuple[float, float] | None  # for --start and --end, if much of the log lies outside it
    upset: bool  # whether the window leaves out violent motion

    def lines(self) -> list[str]:
        if not self.excited:
            return ["The controls are not excited anywhere."]
        longest = sorted(sorted(self.excited, key=lambda span: span[0] - span[1])[:MOST_LISTED])
        spans = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in longest)
        if unlisted := len(self.excited) - len(longest):
            spans += f", and {unlisted} shorter stretches"
        lines = [f"The controls move most in {self.share:.0%} of the log: {spans}."]
        if self.window:
            rest = "idle time, and violent motion that the inputs do not explain" if self.upset else "idle time"
            lines.append(f"Try --start {self.window[0]} --end {self.window[1]}, which leaves out {rest}.")
        return lines


def find_stretches(spec: Spec, samples: Samples, flown: Flown) -> Stretches | None:
    """None for rows with no time, or too few to judge."""
    if samples.t is None or flown.t is None:
        return None
    thinned = slice(None, None, -(-len(samples.t) // MOST_ROWS))
    t = end_to_end(samples.t)[thinned]
    rows = max(round(BLOCK_S / (usual_step(t) or 1)), FEWEST_ROWS)
    if (count := len(t) // rows) < FEWEST_BLOCKS:
        return None

    starts, ends = t[::rows][:count], np.append(t[rows - 1 :: rows][: count - 1], t[-1])
    controls = samples.x[thinned][: count * rows, spec.controls or spec.named_inputs]
    motion, one_flight = np.ptp(controls.reshape(count, rows, -1), axis=1), bool((np.diff(samples.t) >= 0).all())
    normal = np.ones(count, np.bool_)
    if one_flight and (excited := _excited(motion)).any():
        normal = _between_upsets(spec, flown, np.searchsorted(starts, flown.t, "right") - 1, excited)
    excited = _excited(motion * normal[:, None])
    if not excited.any():
        return Stretches([], 0.0, None, False)
    numbers = np.flatnonzero(excited)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > BRIDGED_BLOCKS + 1) + 1)
    spans = [(float(starts[run[0]]), float(ends[run[-1]])) for run in runs]
    share = sum(run[-1] + 1 - run[0] for run in runs) / count
    # Filters settle in the block before, unless the controls were still dead in it.
    first = numbers[0] - bool(numbers[0] and normal[numbers[0] - 1])
    window, upset = (round(float(starts[first]), 1), round(spans[-1][1], 1)), not normal.all()
    worthwhile = upset or numbers[-1] + 1 - first < (1 - WORTH_CUTTING) * count
    return Stretches(spans, float(share), window if worthwhile and one_flight else None, upset)


def _excited(motion: Floats) -> Flags:
    """`motion` is each control's travel in each block."""
    liveliest = np.sort(motion, axis=0)[-max(round(LIVELY_SHARE * len(motion)), 1) :]
    lively = np.array([np.median(column[column > 0]) if column.any() else np.inf for column in liveliest.T])
    return np.asarray((motion > EXCITED * lively).any(axis=1))


def _between_upsets(spec: Spec, flown: Flown, block: Ints, excited: Flags) -> Flags:
    """`block` numbers each row's block. A line in the inputs and their rates needs no exact lag."""
    numbers, normal = np.arange(len(excited)), np.ones(len(excited), np.bool_)
    first, last = np.quantile(numbers[excited][[0, -1]], [UPSET_SHARE, 1 - UPSET_SHARE])
    counts = np.bincount(block, minlength=len(excited))
    middle = excited & (numbers >= first) & (numbers <= last) & (counts > 0)
    if middle.sum() < FEWEST_BLOCKS:
        return normal
    x = standardised(flown.x[:, spec.named_inputs])
    features = np.column_stack([np.ones(len(x)), x, np.gradient(x, axis=0)])

    def block_rms(table: Floats) -> Floats:
        sums = np.column_stack([np.bincount(block, column**2, len(excited)) for column in table.T])
        return np.asarray(np.sqrt(sums / np.maximum(counts, 1)[:, None]))

    # The line is fitted to the middle, and then to all rows, since the last test point may be the only one on its axis.
    y = flown.y - np.median(flown.y, axis=0)
    lines = (np.linalg.lstsq(features[rows], y[rows], rcond=RCOND)[0] for rows in (middle[block], block >= 0))
    errors = np.minimum(*(block_rms(y - features @ line) for line in lines))
    usual = np.quantile(errors[middle], ROUGH_QUANTILE, axis=0)
    violent = (errors > np.maximum(UPSET_RATIO * usual, UNEXPLAINED * block_rms(y)) + RCOND * y.std(axis=0)).any(axis=1)
    if len(found := numbers[violent & (numbers < first)]):
        normal[: found[-1] + 1] = False
    if len(found := numbers[violent & (numbers > last)]):
        normal[found[0] - 1 :] = False  # it may have begun in the block before
    return normal
