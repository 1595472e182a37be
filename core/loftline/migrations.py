"""Brings the arrays of a model file from each released format to the next."""

from collections.abc import Callable

import numpy as np

from loftline.arrays import Floats
from loftline.saved import Arrays, prefixed, under
from loftline.spec import Spec

Migration = Callable[[Spec, dict[str, np.ndarray]], None]


def _to_format_2(spec: Spec, arrays: dict[str, np.ndarray]) -> None:
    """It added only arrays that the next step drops."""


def _to_format_3(spec: Spec, arrays: dict[str, np.ndarray]) -> None:
    """Format 2 held its learner's own arrays. The model is drawn from them, and there is no state to resume."""
    for home in [name.removesuffix("learner/clock") for name in arrays if name.endswith("learner/clock")]:
        learner, coverage = under(f"{home}learner", arrays), under(f"{home}coverage", arrays)
        for name in [*prefixed(f"{home}learner", learner), *prefixed(f"{home}coverage", coverage)]:
            del arrays[name]
        arrays |= prefixed(f"{home}model", _model_of(spec, learner) | prefixed("coverage", coverage))
    _stack_streams(arrays)


def _stack_streams(arrays: dict[str, np.ndarray]) -> None:
    """Format 2 had arrays for each stream, in order, under "streams/k/"."""
    stacks: dict[str, list[np.ndarray]] = {}
    for name in [name for name in arrays if name.startswith("streams/")]:
        stacks.setdefault(name.split("/", 2)[2], []).append(arrays.pop(name))
    arrays |= prefixed("streams", {name: np.stack(stack) for name, stack in stacks.items()})


def _model_of(spec: Spec, old: Arrays) -> dict[str, np.ndarray]:
    model = {name: old[f"surface.{name}"] for name in ("affine", "offsets", "gains", "visits")}
    model |= {f"statistics/{name}": old["levels"][name] for name in ("mean", "variance", "noise", "correlation")}
    model |= {
        "statistics/weight": old["levels"]["count"],
        "coefficients": old["surface.reduced"],
        "bias": _served_bias(old),
        "gain_variance": old["tracker/2"],
        "slope_variance": old["tracker/3"],
        "mirrored": old["mirrored"],
        "unsettled": old["status"]["tracking"] != 0,
        "moments": old["moments"],
        "separable": old["spread.separable"],
        "recent/repeated": np.zeros(1, np.int64),
    }
    for name in ("x", "target", "weight", "gains"):
        model[f"samples/{name}"] = old[f"store.samples.{name}"]
        model[f"recent/{name}"] = old[f"held.{name}"][: old["clock"]["held"][0]]
    # A mirrored output's stored samples were never replayed, and some date from before the mirror.
    model["samples/weight"] = model["samples/weight"] * ~old["mirrored"].any(axis=1)
    for name in ("samples", "recent"):
        model[f"{name}/detail"] = np.zeros(model[f"{name}/target"].shape)
    for output, terms in enumerate(spec.terms):
        if f"polish.{output}.information.gram" in old:
            basis = []  # each term is its own part, with all its knots
            for number, term in enumerate(terms):
                basis += [number, len(term.axes)]
                for axis in term.axes:
                    basis += [axis.input, axis.degree, axis.continuity, axis.cells + 1, *range(axis.cells + 1)]
            sums = {name: old[f"polish.{output}.information.{name}"] for name in ("gram", "moment", "totals")}
            model |= prefixed(f"equations/{output}", sums | {"basis": np.array(basis, np.int64)})
    return model


def _served_bias(old: Arrays) -> Floats:
    """What format 2's release added to each value: the tracker's slow error, or else the residuals' running mean."""
    levels, slow, applied = old["levels"], old["changes.slow"], old["changes.applied"]
    share = (3.0 - levels["power"][:, 0]).clip(0, 1) * (1 - 1.2 / levels["power"][:, 2].clip(1.2))
    usual = share * levels["smoothed"][:, 2] * np.sqrt(levels["noise"].clip(0))
    bias: Floats = np.where(old["status"]["settling"] != 0, slow[:, -2] - (applied * slow[:, :-2]).sum(axis=1), usual)
    return bias


def _to_format_4(spec: Spec, arrays: dict[str, np.ndarray]) -> None:
    """It added the timing, and keeps each sample's target whole and each sample once."""
    for home in [name.removesuffix("bias") for name in arrays if name.endswith("model/bias")]:
        new = slice(int(arrays.pop(f"{home}recent/repeated")[0]), None)
        for part in ("samples", "recent"):
            arrays[f"{home}{part}/target"] = arrays[f"{home}{part}/target"] + arrays.pop(f"{home}{part}/detail")
        for name in ("x", "target", "weight", "gains"):
            arrays[f"{home}recent/{name}"] = arrays[f"{home}recent/{name}"][new]
        del arrays[f"{home}unsettled"]
        lags = np.array([0.0 if entry.lag == "auto" else entry.lag for entry in spec.inputs])
        arrays |= prefixed(
            home[:-1], {"lags": lags, "shifts": 0 * lags, "rate_terms": np.zeros((len(spec.outputs), len(lags)))}
        )


MIGRATIONS: tuple[Migration, ...] = (_to_format_2, _to_format_3, _to_format_4)
