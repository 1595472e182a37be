"""Where the data lies: a sparse-grid density estimator, and a model's coverage of its inputs."""

from loftline.density.coverage import Coverage, warm_up
from loftline.density.estimator import SparseGridDensity
from loftline.density.view import CoverageMap, CoverageView, Frontier

__all__ = ["Coverage", "CoverageMap", "CoverageView", "Frontier", "SparseGridDensity", "warm_up"]
