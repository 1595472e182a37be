"""Density estimation on the unit cube by the sparse-grid combination technique."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import MAX_MAGNITUDE, Floats, Ints, as_floats
from loftline.density import kronecker
from loftline.density.checks import real_number, whole_number
from loftline.density.grid import Grid, shared_grid
from loftline.density.hats import sweep
from loftline.errors import InputError

MAX_LEVEL = 25  # the highest that fits in memory in one dimension
MAX_DIMENSIONS = {"modlinear": 10_000, "linear": 512}  # 3^-512, the linear basis's scale, is still far from underflow


class SparseGridDensity:
    """f = Σ_q (-1)^q C(d - 1, q) Σ_{|l| = level + d - 1 - q} f_l, where each component solves (R + λI) c = b.

    R holds the L2 inner products of the component's basis functions, b their means over the points, and λ is
    `regularization`. The grid is set up when the dimension is first known: here if `dimensions` is given.
    """

    def __init__(
        self,
        level: int = 5,
        basis: Literal["modlinear", "linear"] = "modlinear",
        regularization: float = 1e-3,
        dimensions: int | None = None,
    ) -> None:
        if not isinstance(basis, str) or basis not in MAX_DIMENSIONS:
            raise InputError(f"basis must be 'modlinear' or 'linear', not {basis!r}")
        self._level, self._basis = whole_number("level", level, 1, MAX_LEVEL), basis
        self._modified = basis == "modlinear"
        self.regularization = regularization
        self._fixed = dimensions is not None
        self._grid: Grid | None = None
        if dimensions is not None:
            self._grid = self._prepare(dimensions)
        self._sums, self._weight = np.empty(0), 0.0

    @property
    def level(self) -> int:
        return self._level

    @property
    def basis(self) -> str:
        return self._basis

    @property
    def regularization(self) -> float:
        """λ. It can be changed at any time, with no new factorisation and no second look at the points."""
        return self._regularization

    @regularization.setter
    def regularization(self, value: float) -> None:
        self._regularization = real_number("regularization", value, 0, MAX_MAGNITUDE)
        self._coefficients: Floats | None = None

    @property
    def components(self) -> int:
        """Grids in the combination."""
        return sum(len(component.entries) for component in self._known_grid().classes)

    @property
    def classes(self) -> int:
        """Components that still differ once levels are sorted and the 1s are dropped."""
        return len(self._known_grid().classes)

    @property
    def factorisations(self) -> int:
        """1-D eigendecompositions that serve all components."""
        return len(_factored_levels(self._known_grid()))

    @property
    def grid_points(self) -> int:
        return self._known_grid().size

    def fit(self, points: ArrayLike) -> Self:
        """Replace the estimate by that of (points, dimensions) in the unit cube."""
        rows = _inside_cube(points, self._grid if self._fixed else None)
        if not len(rows):
            raise InputError("fit needs at least one point")
        self._grid, self._weight = self._prepare(rows.shape[1]), 0.0
        self._add(rows, 1.0)
        self._solve()
        return self

    def partial_fit(self, points: ArrayLike, forgetting: float = 1.0) -> Self:
        """Add points, and keep none. Each one multiplies the weight of all before it by `forgetting`."""
        forgetting = real_number("forgetting", forgetting, 0, 1)
        rows = _inside_cube(points, self._grid)
        if len(rows):
            self._grid = self._grid or self._prepare(rows.shape[1])
            self._add(rows, forgetting)
        return self

    def pdf(self, points: ArrayLike) -> Floats:
        """The estimate at (..., dimensions), neither clipped nor normalised. It is 0 outside the cube."""
        tree, coefficients = self.tables()
        grid = self._known_grid()
        array = _as_points(points, grid)
        rows = array.reshape(-1, grid.dimensions)
        inside: slice | np.ndarray = slice(None)
        if not _all_inside(rows):
            _refuse(rows, ~np.isfinite(rows), "finite")
            inside = np.flatnonzero(((rows >= 0) & (rows <= 1)).all(axis=1))
        out = np.zeros(len(rows))
        values = out[inside]
        sweep(rows[inside], tree, grid.level, self._modified, values, coefficients, False)
        out[inside] = values
        return out.reshape(array.shape[:-1])

    def tables(self) -> tuple[Ints, Floats]:
        """The tree of subspaces and their coefficients, for kernels that evaluate the estimate with `sweep`."""
        if not self._weight:
            raise InputError("there is no estimate yet; call fit or partial_fit first")
        return self._known_grid().tree, self._solve()

    def _known_grid(self) -> Grid:
        if self._grid is None:
            raise InputError("the dimension is not known yet; fit some points, or pass `dimensions`")
        return self._grid

    def _prepare(self, dimensions: int) -> Grid:
        """The offline work, which depends on neither the points nor λ."""
        dimensions = whole_number(f"dimensions of a {self._basis} grid", dimensions, 1, MAX_DIMENSIONS[self._basis])
        grid = self._grid if self._grid and self._grid.dimensions == dimensions else shared_grid(dimensions, self.level)
        for level in _factored_levels(grid):
            kronecker.factor(level, self._modified)
        return grid

    def _add(self, rows: Floats, forgetting: float) -> None:
        grid = self._known_grid()
        if not self._weight:
            self._sums = np.zeros(grid.size)
        weights = np.ones(len(rows))
        if forgetting < 1:
            weights = forgetting ** np.arange(len(rows) - 1.0, -1, -1)
            self._sums *= forgetting ** len(rows)
        sweep(rows, grid.tree, grid.level, self._modified, weights, self._sums, True)
        self._weight = self._weight * forgetting ** len(rows) + float(weights.sum())
        self._coefficients = None

    def _solve(self) -> Floats:
        """All components' coefficients, summed into the one hierarchical grid."""
        if self._coefficients is None:
            grid = self._known_grid()
            total = np.zeros(grid.size)
            for component in grid.classes:
                b = self._sums[component.entries]
                alpha = kronecker.solve(component, b, grid.dimensions, self._modified, self._regularization)
                np.add.at(total, component.entries.ravel(), alpha.ravel() * (component.weight / self._weight))
            self._coefficients = total
        return self._coefficients


def _factored_levels(grid: Grid) -> set[int]:
    return {level for component in grid.classes for level in kronecker.factored_levels(component)}


def _as_points(points: ArrayLike, grid: Grid | None) -> Floats:
    """(..., dimensions). A flat list is many points on a line, unless the grid has more dimensions."""
    array = as_floats(points, "points")
    if array.ndim < 2 and (grid is None or grid.dimensions == 1):
        return array[..., None]
    if grid is not None and array.shape[-1:] != (grid.dimensions,):
        raise InputError(f"points have shape {array.shape}; they need {grid.dimensions} columns")
    return array


def _inside_cube(points: ArrayLike, grid: Grid | None) -> Floats:
    rows = np.atleast_2d(_as_points(points, grid))
    if rows.ndim != 2:
        raise InputError(f"points have shape {rows.shape}; they need to be (points, dimensions)")
    if not _all_inside(rows):
        _refuse(rows, ~((rows >= 0) & (rows <= 1)), "from 0 to 1")
    return rows


def _all_inside(rows: Floats) -> bool:
    return not rows.size or bool(rows.min() >= 0 and rows.max() <= 1)


def _refuse(rows: Floats, wrong: np.ndarray, accepted: str) -> None:
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(f"points hold {rows[row, column]} in row {row}, column {column}; values must be {accepted}")
