"""The DAB pass, which removes the jumps between cells. docs/dab.md has the method."""

from loftline.dab.cells import expand_cells
from loftline.dab.indices import cells_of_vertices, coefficients_of_vertices, vertices_of_cells
from loftline.dab.plan import Plan, new_scratch, plan_passes, vertex_count
from loftline.dab.projection import project
from loftline.dab.smoother import BACKENDS, Smoother
from loftline.dab.vertices import project_vertices

__all__ = [
    "BACKENDS",
    "Plan",
    "Smoother",
    "cells_of_vertices",
    "coefficients_of_vertices",
    "expand_cells",
    "new_scratch",
    "plan_passes",
    "project",
    "project_vertices",
    "vertex_count",
    "vertices_of_cells",
]
