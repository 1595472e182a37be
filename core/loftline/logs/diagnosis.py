"""Which derivatives a log identifies, and why it cannot identify the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from loftline.arrays import Floats
from loftline.logs.collinearity import common_effects, moving, partners
from loftline.logs.flown import Flown, spread
from loftline.spec import Spec

if TYPE_CHECKING:
    from loftline.model import Model

ASSESSED_ROWS = 1000  # enough for a share to within 2 %
NO_SKILL_R2 = 0.05  # a model that predicts no more than this vouches for no derivative
POOR_R2 = 0.2  # below it, the model hardly beats the output's mean
WEAK_R2 = 0.5  # below it, the residual is larger than what is explained
# Shares of the rows at which a derivative is identified:
MOSTLY = 0.5  # with fewer, its median is not of identified values
EVERYWHERE = 0.95  # the rest are too few to mention
NOWHERE = 0.05
KNOWN_SHARE = 1 / 8  # of a derivative: two standard deviations of this size stay within a quarter of it
SLIGHT_SHARE = 0.15  # of the output's largest effect: a smaller one is judged as if it were this large
NOISE = "lost in noise"


@dataclass(frozen=True)
class Derivative:
    output: str
    input: str
    value: float  # the median over the rows flown
    std: float
    share: float  # of the rows flown, where it is identified
    reason: str | None  # why it is not identified
    caveat: str | None = None  # why it is not to be trusted, though it has a value
    size: float = 0.0  # what an error in it is measured against
    lag_std: float = 0.0  # the part of `std` that comes from uncertain lags

    @property
    def status(self) -> str:
        if self.reason:
            return f"not identifiable: {self.reason}"
        if self.caveat:
            return self.caveat
        return "identified" if self.share >= EVERYWHERE else f"identified over {self.share:.0%} of the rows"


def diagnose(
    model: "Model", flown: Flown, r2: Sequence[float], aliased: Mapping[int, float], lag_std: Floats | float = 0.0
) -> list[Derivative]:
    """`aliased` holds the rates of inputs that are logged too slowly, and `lag_std` what uncertain lags add."""
    spec, points = model.spec, spread(flown.x, ASSESSED_ROWS)
    assessment, values = model.assess(points), np.median(model.evaluate(points).jacobian, axis=0)
    from_lags, motion = np.broadcast_to(lag_std, values.shape), flown.x.std(axis=0)
    stds = np.hypot(np.median(assessment.jacobian_std, axis=0), from_lags)
    slight = SLIGHT_SHARE * np.abs(values * motion).max(axis=1, keepdims=True) / np.where(motion, motion, np.inf)
    sizes, derivatives = np.maximum(np.abs(values), slight), []
    for output, named in enumerate(spec.slopes):
        for index in named:
            at, share = (output, index), float(assessment.identified[:, output, index].mean())
            reason = _too_slow(spec, aliased, index, named)
            if share < MOSTLY or not r2[output] > NO_SKILL_R2:
                reason = _lack_of_excitation(spec, flown.x, index, named) or reason
                reason = reason or _noise(spec, output, r2[output], share)
            elif not reason and from_lags[at] > KNOWN_SHARE * sizes[at]:
                reason = "it depends on a lag that the log does not pin down"
            derivatives.append(
                Derivative(
                    output=spec.output_names[output],
                    input=spec.input_names[index],
                    value=float(values[at]),
                    std=float(stds[at]),
                    share=share,
                    reason=reason,
                    caveat=caveat(spec.output_names[output], r2[output]),
                    size=float(sizes[at]),
                    lag_std=float(from_lags[at]),
                )
            )
    return derivatives


def together(
    model: "Model", flown: Flown, r2: Sequence[float], aliased: Mapping[int, float], lag_std: Floats | float = 0.0
) -> Iterator[Derivative]:
    """The common effect of each set of inputs that move together, where the log shows it."""
    spec, jacobian = model.spec, model.evaluate(spread(flown.x, ASSESSED_ROWS)).jacobian
    from_lags = np.broadcast_to(lag_std, jacobian.shape[1:])
    for output, name in enumerate(spec.output_names):
        for inputs, direction, std in common_effects(spec, flown, output) if r2[output] > NO_SKILL_R2 else ():
            value = float(np.median(jacobian[:, output, inputs] @ direction))
            std = float(np.hypot(std, from_lags[output, inputs] @ np.abs(direction)))
            moves = (
                f"{by:.3g} {spec.input_names[i]}".removeprefix("1 ") for i, by in zip(inputs, direction, strict=True)
            )
            if std < KNOWN_SHARE * abs(value) and not _too_slow(spec, aliased, inputs[0], spec.slopes[output]):
                label = f"({', '.join(moves)}) together"
                yield Derivative(name, label, value, std, 1.0, None, caveat(name, r2[output]) or "their common effect")


def caveat(output: str, r2: float) -> str | None:
    if r2 >= WEAK_R2:
        return None
    return f"{'rough' if r2 >= POOR_R2 else 'poor'}: the model explains {int(100 * r2) if r2 > 0 else 0}% of {output}"


def _too_slow(spec: Spec, aliased: Mapping[int, float], index: int, named: Sequence[int]) -> str | None:
    """What the log misses of a control, the regression puts down to the other inputs."""
    culprits = [i for i in (index, *(i for i in named if i in spec.controls)) if i in aliased]
    if not culprits:
        return None
    return f"{spec.input_names[culprits[0]]} is logged at {aliased[culprits[0]]:.3g} Hz, too slowly for how it moves"


def _lack_of_excitation(spec: Spec, x: Floats, index: int, named: Sequence[int]) -> str | None:
    moved, name = moving(spec, x, named), spec.input_names[index]
    if index not in moved:
        return f"{name} never moved"
    others = [spec.input_names[i] for i in partners(x, index, [i for i in moved if i != index])]
    return f"{name} moves together with {' and '.join(others)}" if others else None


def _noise(spec: Spec, output: int, r2: float, share: float) -> str:
    if not r2 > NO_SKILL_R2:
        return f"{NOISE}; the inputs do not predict {spec.output_names[output]}"
    return f"{NOISE} over {1 - share:.0%} of the rows" if share >= NOWHERE else NOISE
