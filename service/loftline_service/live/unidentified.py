"""Why a derivative is not identified where the aircraft is, and what would identify it."""

from typing import cast

import msgspec
import numpy as np

from loftline.arrays import Floats
from loftline.learn import tuning
from loftline.learn.uncertainty import Uncertainty
from loftline.publish import Version
from loftline.spec import Spec

POOR_COVERAGE = 0.1  # below which a place counts as not flown, as in the page's slice
STILL = 0.005  # of an input's half range: a smaller standard deviation is no motion to speak of
COLLINEAR = 0.9  # the correlation from which another input is named as the one that it moves with


class Unidentified(msgspec.Struct):
    output: int
    input: int
    cause: str
    remedy: str


def explain(
    version: Version, position: Floats, recent: Floats, derivatives: list[tuple[int, int]]
) -> list[Unidentified]:
    """One for each of these (output, input) pairs that is not identified. `recent` holds the latest rows of inputs."""
    spec, found = version.layout.spec, version.readout(position[None])
    evidence = cast(Uncertainty, version.trust).evidence

    def reason(output: int, index: int) -> tuple[str, str]:
        name, std = spec.input_names[index], found.jacobian_std[0, output, index]
        if index in version.trust.unavailable:
            return f"The actuator of {name} has failed.", "It must follow its command again."
        if not np.isfinite(std) or len(recent) < 2:
            return "Too few samples have been learnt.", "Send more, with the inputs moving."
        if not evidence.separable[output, index]:
            return _inseparable(spec, recent / version.layout.half_range, output, index)
        if not found.inside[0]:
            return "An input is outside its range.", "Return to the ranges, or widen them in the spec."
        precise = std <= tuning.IDENTIFIED_DEVIATION * abs(found.jacobian[0, output, index])
        if found.coverage[0] < POOR_COVERAGE or precise:
            return "Little has been flown near this point.", f"Stay here, and move {name}."
        instrument = "" if spec.instruments else " Under feedback, declare the excitation as an instrument."
        cause = f"Its standard deviation is over {tuning.IDENTIFIED_DEVIATION:.0%} of its size."
        return cause, f"Move {name} further, or for longer.{instrument}"

    return [Unidentified(*pair, *reason(*pair)) for pair in derivatives if not found.identified[0][pair]]


def _inseparable(spec: Spec, scaled: Floats, output: int, index: int) -> tuple[str, str]:
    name, std = spec.input_names[index], scaled.std(axis=0)
    if std[index] < STILL:
        return f"{name} has hardly moved.", "Excite it, with doublets or a multisine."
    centred = (scaled - scaled.mean(axis=0)) / np.maximum(std, STILL)
    correlation = np.abs(centred.T @ centred[:, index]) / len(scaled)
    if collinear := [spec.input_names[k] for k in spec.slopes[output] if k != index and correlation[k] >= COLLINEAR]:
        return f"{name} moves together with {', '.join(collinear)}.", "Excite it at frequencies of its own."
    return f"{name} has not moved enough on its own to stand out of the noise.", "Excite it more, or for longer."
