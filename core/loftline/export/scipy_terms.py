"""SciPy `NdBSpline` terms, as objects or as a module that stands alone."""

import inspect
import json
from typing import Any

from loftline.basis.extraction import knot_vector
from loftline.export import scipy_model
from loftline.export.baked import Exportable, bake, version_of


def to_scipy(model: Exportable) -> scipy_model.ScipyModel:
    """Its `terms` hold the splines, and its `evaluate` agrees with the model's, beyond the ranges too."""
    return scipy_model.from_plain(_plain(model))


def to_scipy_module(model: Exportable) -> str:
    """Python source that defines `model`, as `to_scipy` returns it, and `evaluate`."""
    source = inspect.getsource(scipy_model).replace("from itertools", "import json\nfrom itertools", 1)
    return f"{source}\n\nmodel = from_plain(json.loads({json.dumps(_plain(model))!r}))\nevaluate = model.evaluate\n"


def _plain(model: Exportable) -> dict[str, Any]:
    version = version_of(model)
    return {
        "inputs": list(version.layout.spec.input_names),
        "outputs": list(version.layout.spec.output_names),
        "version": version.number,
        "centre": version.layout.centre.tolist(),
        "constant": version.affine[:, 0].tolist(),
        "slopes": version.affine[:, 1:].tolist(),
        "terms": [
            {
                "output": baked.output,
                "multipliers": list(baked.term.multipliers),
                "inputs": [axis.input for axis in baked.term.axes],
                "knots": [knot_vector(axis).tolist() for axis in baked.term.axes],
                "degrees": [axis.degree for axis in baked.term.axes],
                "coefficients": baked.coefficients.tolist(),
            }
            for baked in bake(version)
        ],
    }
