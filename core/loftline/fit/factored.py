"""A Gram matrix plus a diagonal penalty, factored."""

import numpy as np
from scipy.linalg.lapack import dtrtri

from loftline.arrays import Floats
from loftline.optimum.lapack import factor, solve_factored
from loftline.optimum.posterior import ROUNDING_GUARD

# Rounding in the largest entries can spoil the small ones. Each failure guards all by more of the largest.
GUARD_SPREADS = (0.0, 1e-2, 1.0, 1e3, 1e6)


class Factored:
    def __init__(self, gram: Floats, penalty: Floats, without: Floats | None = None) -> None:
        """`without` is a part of `gram` to leave out. Only upper triangles are read."""
        self._penalty, sizes = penalty, np.abs(gram.diagonal())
        for spread in GUARD_SPREADS:
            self._factor = gram.copy() if without is None else gram - without
            self._factor.reshape(-1)[:: len(gram) + 1] += penalty + ROUNDING_GUARD * (sizes + spread * sizes.max())
            try:
                factor(self._factor)
                return
            except np.linalg.LinAlgError:
                if spread == GUARD_SPREADS[-1]:
                    raise

    def solve(self, right: Floats) -> Floats:
        return solve_factored(self._factor, right)

    def determined(self) -> Floats:
        """The share of each unknown's prior variance that the data removes."""
        inverse = dtrtri(np.triu(self._factor).T, lower=True, overwrite_c=True)[0].T
        shares: Floats = np.clip(1 - self._penalty * np.einsum("ij,ij->i", inverse, inverse), 0, 1)
        return shares
