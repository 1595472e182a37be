"""Whitened blocks wait here before they join the normal equations, so that a detected change can take them back."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints, Records
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.saved import require

CAPACITY = tuning.MOST_HELD_BLOCKS + tuning.UPDATE_SAMPLES + 1
FOR_EQUATIONS, AS_EVIDENCE = range(2)  # a block's two weights

BLOCK = np.dtype(
    [
        ("seen", "i8"),  # the clock's count at its end
        ("stream", "i8"),
        ("start", "i8"),  # the samples that its stream's filters had had before it,
        ("length", "i8"),  # and those that it spans
        ("moving", "i8"),  # 0 if it is only to be watched
    ]
)


class Rows(NamedTuple):
    filled: Ints  # (1): the blocks that it holds
    blocks: Records
    values: Floats  # (CAPACITY, columns): each block's mean row
    weights: Floats  # (CAPACITY, 2, outputs): for the equations, and as evidence of a change


def new_rows(places: Records) -> Rows:
    shapes = (CAPACITY, places["width"].sum()), (CAPACITY, 2, len(places))
    return Rows(np.zeros(1, np.int64), np.zeros(CAPACITY, BLOCK), *map(np.zeros, shapes))


@inline
def add(rows: Rows, seen: int, status: Record) -> int:
    """Start a row for a stream's open block, and return its place."""
    number: int = rows.filled[0]
    block, rows.filled[0] = rows.blocks[number], number + 1
    block.seen, block.stream, block.moving = seen, status.name, status.moving
    block.start, block.length = status.samples - status.open, status.open
    return number


@inline
def set_weights(rows: Rows, number: int, output: int, for_equations: float, as_evidence: float) -> None:
    rows.weights[number, FOR_EQUATIONS, output], rows.weights[number, AS_EVIDENCE, output] = for_equations, as_evidence


def held(rows: Rows) -> Rows:
    """Without the room that is not in use."""
    return Rows._make([rows.filled, *(array[: rows.filled[0]] for array in rows[1:])])


def weighted(rows: Rows, place: np.void, output: int, count: int) -> Floats:
    """One output's parameters' columns and target in the oldest blocks, times the roots of their weights."""
    roots = np.sqrt(rows.weights[:count, FOR_EQUATIONS, output] * rows.blocks["moving"][:count])
    values: Floats = rows.values[:count, place["vector"] : place["vector"] + place["size"] + 1] * roots[:, None]
    return values


def drop_oldest(rows: Rows, count: int) -> None:
    total = rows.filled.item()
    for array in rows[1:]:
        array[: total - count] = array[count:total]
    rows.filled[0] = total - count


def take_back(rows: Rows) -> None:
    """They stay as evidence of a change, but are never learnt."""
    held(rows).blocks["moving"] = 0


def clear(rows: Rows) -> None:
    rows.filled[0] = 0


def shift_targets(rows: Rows, parameters: slice, step: Floats) -> None:
    """One output's parameters have each become itself plus its `step`."""
    values = held(rows).values
    values[:, parameters.stop] += values[:, parameters] @ step


def check_rows(rows: Rows, samples_to_come: int) -> None:
    own = held(rows)
    require((own.blocks["length"] > 0).all() and np.isin(own.blocks["moving"], (0, 1)).all(), "rows")
    require((own.weights >= 0).all() and len(own.blocks) + max(samples_to_come, 1) < CAPACITY, "rows")
