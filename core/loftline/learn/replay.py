"""Samples kept for replay: the most recent ones, and a bounded store that favours rarely visited cells."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Ints
from loftline.basis.layout import Layout
from loftline.basis.row import Point, locate
from loftline.basis.tables import Tables
from loftline.jit import inline, kernel
from loftline.optimum.information import Samples

STORE_BYTES = 16 << 20  # or as many as the local coefficients take, if that is more
BUCKETS = 4096  # combinations of cells are hashed into these
HASH_FACTOR = 61  # odd, and above most axes' cells
EVICTION_CANDIDATES = 4  # the one from the fullest bucket goes, so that cruise cannot evict the stall


class Store(NamedTuple):
    samples: Samples
    bucket: Ints  # (capacity)
    population: Ints  # (BUCKETS)


def new_samples(layout: Layout, rows: int) -> Samples:
    outputs, inputs = len(layout.spec.outputs), len(layout.spec.inputs)
    by_output = rows, outputs
    return Samples(np.zeros((rows, inputs)), np.zeros(by_output), np.zeros(by_output), np.zeros((*by_output, inputs)))


def row_bytes(layout: Layout) -> int:
    return sum(array.nbytes for array in new_samples(layout, 1)) + 8


def store_capacity(layout: Layout) -> int:
    return max(STORE_BYTES, 8 * layout.local_size) // row_bytes(layout)


def new_store(layout: Layout, capacity: int) -> Store:
    return Store(new_samples(layout, capacity), np.zeros(capacity, np.int64), np.zeros(BUCKETS, np.int64))


@inline
def draw(seed: Ints, bound: int) -> int:
    """A whole number below `bound`, from SplitMix64. The seed is saved with the model, so learning repeats."""
    seed[0] += -0x61C8864680B583EB
    bits = np.uint64(seed[0])
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def keep(tables: Tables, samples: Samples, row: int, point: Point, seed: Ints, store: Store, stored: int) -> int:
    """Add one row to a store that holds `stored`. Returns how many it holds afterwards."""
    capacity, place = len(store.bucket), stored
    if stored == capacity:
        place = draw(seed, capacity)
        for _ in range(EVICTION_CANDIDATES - 1):
            other = draw(seed, capacity)
            if store.population[store.bucket[other]] > store.population[store.bucket[place]]:
                place = other
        store.population[store.bucket[place]] -= 1
    locate(tables, samples.x[row], point)
    bucket = 0
    for cell in point.cell:
        bucket = (bucket * HASH_FACTOR + cell) % BUCKETS
    store.bucket[place] = bucket
    store.population[bucket] += 1
    copy_sample(samples, row, store.samples, place)
    return min(stored + 1, capacity)


@inline
def copy_sample(source: Samples, row: int, target: Samples, place: int) -> None:
    copy(source.x[row], target.x[place])
    copy(source.target[row], target.target[place])
    copy(source.weight[row], target.weight[place])
    for output in range(source.gains.shape[1]):
        copy(source.gains[min(row, len(source.gains) - 1), output], target.gains[place, output])


@inline
def copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]
