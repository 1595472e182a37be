"""The offline part of a sparse grid that is pure bookkeeping: its subspaces, and its components by class.

Only axes above level 1 are ever listed, so a grid of low level costs little in any dimension. An axis's `excess` is
its level minus 1. A subspace of total excess e holds 2^e basis functions.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np

from loftline.arrays import Ints
from loftline.errors import InputError

MAX_BYTES = 1 << 32
MAX_CACHED_BYTES = 1 << 24  # a larger grid lives only as long as its estimator
BYTES_PER_POINT = 72  # sums, coefficients, and the temporaries of elimination along a long axis
BYTES_PER_SUBSPACE = 128
BYTES_PER_ENTRY = 48  # of a component: its index, and the temporaries of a solve

# Columns of Grid.tree. A subspace is its parent with one more axis, a later one, raised above level 1.
PARENT, AXIS, EXCESS, OFFSET = range(4)


@dataclass(frozen=True)
class ComponentClass:
    """Components whose levels are permutations of each other, once the 1s are dropped."""

    levels: tuple[int, ...]  # descending
    weight: int  # in the combination formula
    entries: Ints  # (components, 2^level - 1, ...): where each basis function lies in the sparse grid


class Grid:
    def __init__(self, dimensions: int, level: int) -> None:
        if (needed := grid_bytes(dimensions, level)) > MAX_BYTES:
            raise InputError(
                f"level {level} in {dimensions} dimensions needs {needed / 2**30:.3g} GiB, and the limit is "
                f"{MAX_BYTES >> 30} GiB; use a lower level or fewer dimensions"
            )
        self.dimensions, self.level = dimensions, level
        count = comb(dimensions + level - 1, dimensions)
        self.tree = np.zeros((count, 4), np.int64)
        self.tree[0, AXIS] = -1
        self._first_child, self._spare = np.zeros(count, np.int64), np.zeros(count, np.int64)
        patterns = self._grow_tree()
        sizes = 1 << (level - 1 - self._spare)
        self.tree[:, OFFSET] = np.cumsum(sizes) - sizes
        self.size = int(sizes.sum())
        self.classes = self._classify(patterns)

    def _grow_tree(self) -> dict[tuple[int, ...], Ints]:
        """Number the subspaces, siblings together. Returns, for each sequence of levels, all the axes that take it."""
        patterns, used = {}, 1
        queue: list[tuple[tuple[int, ...], Ints, Ints]] = [((), np.zeros(1, np.int64), np.zeros((1, 0), np.int64))]
        while queue:
            levels, nodes, axes = queue.pop()
            patterns[levels] = axes
            self._spare[nodes] = spare = self.level - 1 - sum(levels) + len(levels)
            if not spare or len(levels) == self.dimensions:
                continue
            later = self.dimensions - 1 - self.tree[nodes, AXIS]
            starts = np.cumsum(later) - later
            self._first_child[nodes] = used + spare * starts
            owner = np.repeat(np.arange(len(nodes)), later)
            new_axis = self.tree[nodes[owner], AXIS] + 1 + np.arange(len(owner)) - starts[owner]
            longer = np.column_stack([axes[owner], new_axis])
            for excess in range(1, spare + 1):
                children = used + spare * np.arange(len(owner)) + excess - 1
                self.tree[children, PARENT], self.tree[children, AXIS] = nodes[owner], new_axis
                self.tree[children, EXCESS] = excess
                queue.append(((*levels, excess + 1), children, longer))
            used += spare * len(owner)
        return patterns

    def _classify(self, patterns: dict[tuple[int, ...], Ints]) -> list[ComponentClass]:
        members = defaultdict(list)
        for levels, axes in patterns.items():
            if (q := self.level - 1 - sum(levels) + len(levels)) < self.dimensions:
                order = sorted(range(len(levels)), key=lambda k: -levels[k])
                transposed = self._entries(levels, axes).transpose(0, *(k + 1 for k in order))
                members[tuple(levels[k] for k in order), q].append(transposed)
        return [
            ComponentClass(
                levels, (-1) ** q * comb(self.dimensions - 1, q), np.ascontiguousarray(np.concatenate(parts))
            )
            for (levels, q), parts in members.items()
        ]

    def _entries(self, levels: tuple[int, ...], axes: Ints) -> Ints:
        """Walk down the tree for every basis function of these components. Along an axis, coarse ones come first."""
        nodes, within = np.zeros((len(axes), 1, 1), np.int64), np.zeros((1, 1), np.int64)
        for level, axis in zip(levels, axes.T, strict=True):
            excess = np.repeat(np.arange(level), 1 << np.arange(level))
            skipped = axis[:, None, None] - self.tree[nodes, AXIS] - 1
            children = self._first_child[nodes] + skipped * self._spare[nodes] + excess - 1
            nodes = np.where(excess > 0, children, nodes).reshape(len(axes), -1, 1)
            within = ((within << excess) + np.arange(1, 1 << level) - (1 << excess)).reshape(-1, 1)
        return np.asarray(self.tree[nodes, OFFSET] + within).reshape(len(axes), *((1 << level) - 1 for level in levels))


cached_grid = lru_cache(maxsize=8)(Grid)


def shared_grid(dimensions: int, level: int) -> Grid:
    return (cached_grid if grid_bytes(dimensions, level) <= MAX_CACHED_BYTES else Grid)(dimensions, level)


def grid_bytes(dimensions: int, level: int) -> int:
    """Peak memory of an estimator, by counting alone."""
    subspaces = [comb(dimensions - 1 + excess, excess) for excess in range(level)]
    points = [count << excess for excess, count in enumerate(subspaces)]
    # A component is a sum of subspaces, and those at a distance of k below it are counted as subspaces of excess k.
    entries = sum(points[e - k] * subspaces[k] for e in range(max(level - dimensions, 0), level) for k in range(e + 1))
    return BYTES_PER_SUBSPACE * sum(subspaces) + BYTES_PER_POINT * sum(points) + BYTES_PER_ENTRY * entries
