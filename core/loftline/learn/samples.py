"""Samples as the learner keeps them, and a bounded store of them that favours rarely visited cells."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Ints
from loftline.basis.layout import Layout
from loftline.basis.row import Point
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.vectors import copy
from loftline.optimum.information import Samples
from loftline.saved import MAX_COUNT, require

BUCKETS = 4096  # combinations of cells are hashed into these
HASH_FACTOR = 61  # odd, and above most axes' cells
STORED, KEPT, SEED = range(3)  # among a store's counts


class Store(NamedTuple):
    samples: Samples
    counts: Ints  # of the rows in it and of all that ever were, then the state of its random numbers
    bucket: Ints  # (capacity)
    population: Ints  # (BUCKETS)
    newest: Ints  # a ring of the places of the last rows kept


def new_samples(layout: Layout, count: int) -> Samples:
    outputs, inputs = len(layout.spec.outputs), len(layout.spec.inputs)
    return Samples._make(map(np.zeros, [(count, inputs), (count, outputs), (count, outputs), (count, outputs, inputs)]))


def some(samples: Samples, which: slice | Ints) -> Samples:
    return Samples._make(array[which] for array in samples)


def row_bytes(layout: Layout) -> int:
    return sum(array.nbytes for array in new_samples(layout, 1)) + 8


def store_capacity(layout: Layout) -> int:
    """A model with no splines has no detail to replay samples for."""
    return max(tuning.STORE_BYTES, 8 * layout.local_size) // row_bytes(layout) if layout.terms else 0


def new_store(layout: Layout) -> Store:
    capacity, newest = store_capacity(layout), 2 * tuning.MOST_HELD_SAMPLES
    return Store(
        new_samples(layout, capacity), *(np.zeros(count, np.int64) for count in (3, capacity, BUCKETS, newest))
    )


@inline
def draw(store: Store, bound: int) -> int:
    """A whole number below `bound`, from SplitMix64. Its state is saved with the model, so learning repeats."""
    store.counts[SEED] += -0x61C8864680B583EB
    bits = np.uint64(store.counts[SEED])
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@inline
def draw_recent(store: Store, count: int) -> int:
    """The place of one of the last `count` rows kept."""
    back = draw(store, min(count, store.counts[KEPT], len(store.newest)))
    place: int = store.newest[(store.counts[KEPT] - 1 - back) % len(store.newest)]
    return place


@inline
def keep(store: Store, samples: Samples, row: int, point: Point) -> int:
    """Add a row that lies at this point, and return its place."""
    capacity, place = len(store.bucket), store.counts[STORED]
    if place == capacity:
        place = draw(store, capacity)
        for _ in range(tuning.EVICTION_CANDIDATES - 1):
            other = draw(store, capacity)
            if store.population[store.bucket[other]] > store.population[store.bucket[place]]:
                place = other
        store.population[store.bucket[place]] -= 1
    bucket = 0
    for cell in point.cell:
        bucket = (bucket * HASH_FACTOR + cell) % BUCKETS
    store.bucket[place], store.newest[store.counts[KEPT] % len(store.newest)] = bucket, place
    store.population[bucket] += 1
    store.counts[STORED], store.counts[KEPT] = min(store.counts[STORED] + 1, capacity), store.counts[KEPT] + 1
    copy(samples.x[row], store.samples.x[place])
    copy(samples.target[row], store.samples.target[place])
    copy(samples.weight[row], store.samples.weight[place])
    for output in range(samples.gains.shape[1]):
        copy(samples.gains[min(row, len(samples.gains) - 1), output], store.samples.gains[place, output])
    return int(place)


def forget(store: Store, output: int) -> None:
    """The system has changed, so that its old samples would pull the detail back."""
    store.samples.weight[: store.counts[STORED], output] = 0.0


def kept(store: Store) -> Store:
    """Without the room that is not in use."""
    own = slice(store.counts[STORED])
    return store._replace(samples=some(store.samples, own), bucket=store.bucket[own])


def check_store(store: Store) -> None:
    stored, bucket = store.counts[STORED], kept(store).bucket
    require(0 <= stored <= min(len(store.bucket), store.counts[KEPT]) and store.counts[KEPT] < MAX_COUNT, "store")
    require(((bucket >= 0) & (bucket < BUCKETS)).all(), "store")
    require(0 <= store.newest.min() <= store.newest.max() < max(stored, 1), "store")
