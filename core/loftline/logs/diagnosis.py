"""Which derivatives a log identifies, and why it cannot identify the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from loftline.arrays import Floats
from loftline.logs.flown import Flown, spread
from loftline.spec import Spec

if TYPE_CHECKING:
    from loftline.model import Model

ASSESSED_ROWS = 1000  # enough for a share to within 2 %
REGRESSED_ROWS = 10_000  # of one input on the others
SHARED_PART = 1e-2  # of the largest singular value; cutting smaller ones names all partners that move together
STILL_SHARE = 1e-3  # of its range: an input that moves less never moved
TOGETHER_R2 = 0.95  # other inputs explain this much of one that moves together with them
PARTNER_SHARE = 0.25  # of the largest partner's part in that, for another to be named
NO_SKILL_R2 = 0.05  # a model that predicts no more than this vouches for no derivative
# Shares of the rows at which a derivative is identified:
MOSTLY = 0.5  # with fewer, its median is not of identified values
EVERYWHERE = 0.95  # the rest are too few to mention
NOWHERE = 0.05


@dataclass(frozen=True)
class Derivative:
    output: str
    input: str
    value: float  # the median over the rows flown
    std: float
    share: float  # of the rows flown, where it is identified
    reason: str | None  # why it is not identified

    @property
    def status(self) -> str:
        if self.reason:
            return f"not identifiable: {self.reason}"
        return "identified" if self.share >= EVERYWHERE else f"identified over {self.share:.0%} of the rows"


def diagnose(model: "Model", flown: Flown, r2: Sequence[float]) -> list[Derivative]:
    spec, points = model.spec, spread(flown.x, ASSESSED_ROWS)
    jacobian, assessment = model.evaluate(points).jacobian, model.assess(points)
    derivatives = []
    for output, named in enumerate(spec.slopes):
        for index in named:
            share = float(assessment.identified[:, output, index].mean())
            reason = None
            if share < MOSTLY or not r2[output] > NO_SKILL_R2:
                reason = _lack_of_excitation(spec, flown.x, index, named) or _noise(spec, output, r2[output], share)
            value, std = (float(np.median(part[:, output, index])) for part in (jacobian, assessment.jacobian_std))
            derivatives.append(
                Derivative(spec.output_names[output], spec.input_names[index], value, std, share, reason)
            )
    return derivatives


def _lack_of_excitation(spec: Spec, x: Floats, index: int, named: Sequence[int]) -> str | None:
    moving = [i for i in named if np.ptp(x[:, i]) > STILL_SHARE * (spec.inputs[i].high - spec.inputs[i].low)]
    name, others = spec.input_names[index], [i for i in moving if i != index]
    if index not in moving:
        return f"{name} never moved"
    if not others:
        return None
    x = spread(x, REGRESSED_ROWS)
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), np.finfo(float).tiny)
    for degree in (1, 3):  # along a line, or along a curve such as a trim schedule
        powers = x[:, others, None] ** np.arange(1, degree + 1)
        powers -= powers.mean(axis=0)
        solution = np.linalg.lstsq(powers.reshape(len(x), -1), x[:, index], rcond=SHARED_PART)[0]
        parts = (powers * solution.reshape(len(others), degree)).sum(axis=2)
        if np.var(x[:, index] - parts.sum(axis=1)) < 1 - TOGETHER_R2:
            sizes = parts.std(axis=0)
            partners = [spec.input_names[i] for i in np.compress(sizes >= PARTNER_SHARE * sizes.max(), others)]
            return f"{name} moves together with {' and '.join(partners)}"
    return None


def _noise(spec: Spec, output: int, r2: float, share: float) -> str:
    if not r2 > NO_SKILL_R2:
        return f"lost in noise; the inputs do not predict {spec.output_names[output]}"
    return f"lost in noise over {1 - share:.0%} of the rows" if share >= NOWHERE else "lost in noise"
