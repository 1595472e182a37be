"""From a spec and rows to a new spec, with a line of explanation for each choice."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import require_finite
from loftline.conditioning import Conditioner, check_rows
from loftline.errors import InputError
from loftline.logs.channels import Progress
from loftline.logs.clock import usual_step
from loftline.logs.fitting import resolve_lags, without_bursts
from loftline.logs.lag import with_lags
from loftline.optimum.blas_threads import one_blas_thread
from loftline.selection.search import Chosen, Search
from loftline.spec import Axis, Conditioning, Spec, SpecSource, Term, linear_spec, read_spec
from loftline.spec.formula import term_text

LEAST_ROWS = 20
# A slope is left out if it is within this many standard errors of zero, and surely under this share of the output.
SIGNIFICANT, SMALL_EFFECT = 4.0, 0.1
NEGLIGIBLE = 0.003  # of the output: a smaller effect is left out however sure it is
_SHAPES = {1: "straight", 2: "quadratic", 3: "cubic"}


class Selection(NamedTuple):
    spec: Spec
    reasons: list[str]


def select(spec: SpecSource, x: ArrayLike, y: ArrayLike, t: ArrayLike | None = None) -> Spec:
    """A spec with terms and knots chosen from these rows, among the inputs that each formula names."""
    return choose(spec, x, y, t).spec


def choose(
    spec: SpecSource,
    x: ArrayLike,
    y: ArrayLike,
    t: ArrayLike | None = None,
    stage: Callable[[str], Progress] = lambda name: lambda _: None,
) -> Selection:
    """`select`, with its reasons. `stage` is told as each step starts, and returns what follows its progress."""
    line = linear_spec(read_spec(spec))
    x, y, t = check_rows(line, x, y, t)
    require_finite(y, "y", line.output_names)  # terms are compared on the same rows
    if len(x) >= LEAST_ROWS:
        x, y, t, _ = without_bursts(line, x, y, t)
        timed = with_lags(line, resolve_lags(line, x, y, t, stage))
        # A high-passed input no longer says where the aircraft is. The search filters its design rows instead.
        low_passed = replace(timed, conditioning=Conditioning(cutoff_hz=line.conditioning.cutoff_hz))
        x, y, t = Conditioner(low_passed).process(x, y, t)
    if len(x) < LEAST_ROWS:
        raise InputError(f"choosing terms needs {LEAST_ROWS} rows, and {len(x)} were given or left after conditioning")
    step, chosen = 0.0 if t is None else usual_step(t), list[Chosen]()
    with one_blas_thread:
        for output, name in enumerate(line.output_names):
            known = (axis for earlier in chosen for term in earlier.terms for axis in term.axes)
            chosen.append(Search(line, output, x, y[:, output], step, known).run(stage(f"Choosing {name}")))
    return _written(line, chosen)


def _written(line: Spec, chosen: list[Chosen]) -> Selection:
    """Each input takes the finest grid that was chosen for it, so that most terms need spell out none."""
    axes = sorted((axis for one in chosen for term in one.terms for axis in term.axes), key=lambda axis: axis.cells)
    finest = {axis.input: axis.knots for axis in axes if axis.cells > 1}
    inputs = tuple(msgspec.structs.replace(e, knots=finest.get(i, e.knots)) for i, e in enumerate(line.inputs))
    mapping, reasons = replace(line, inputs=inputs).to_mapping(), []
    for output, (entry, one) in enumerate(zip(mapping["outputs"], chosen, strict=True)):
        terms = sorted(one.terms, key=lambda term: -one.terms[term])
        slopes = dict(_slopes(line, output, one))
        kept = [line.input_names[index] for index, (keep, _) in slopes.items() if keep]
        parts = [term_text(term, inputs) for term in terms] + kept
        entry["formula"] = " + ".join(parts) or entry["formula"]
        own = [f"{_explained(line, term)}; evidence {one.terms[term]:,.0f} nats" for term in terms]
        own += [f"{line.input_names[index]} {why}" for index, (_, why) in slopes.items() if parts]
        if not terms:
            own.append("no curve or product has enough evidence, so it stays a line")
        reasons += [f"{entry['name']}: {reason}" for reason in own]
    if any(one.terms for one in chosen) and mapping["conditioning"].pop("highpass_hz", None):
        reasons.append("highpass_hz is removed, since splines and products need the slow part of their inputs")
    return Selection(read_spec(mapping), reasons)


def _slopes(line: Spec, output: int, chosen: Chosen) -> Iterator[tuple[int, tuple[bool, str]]]:
    """For each input that is in no term: whether it keeps its slope, and why. Only a proven small one is left out."""
    used = {index for term in chosen.terms for index in term.inputs}
    for index in (index for index in line.slopes[output] if index not in used):
        effect, error = np.abs(chosen.slopes.get(index, (0.0, np.inf)))
        if effect > max(SIGNIFICANT * error, NEGLIGIBLE):
            yield index, (True, f"keeps a slope, which moves the output by {effect:.1%} of its motion")
        elif line.input_names[index] in line.outputs[output].nominal:
            yield index, (True, "keeps a slope, since the spec gives it a nominal one")
        elif (most := effect + 2 * error) > SMALL_EFFECT:
            yield index, (True, "keeps a slope, since these rows cannot tell whether it acts")
        else:
            yield index, (False, f"is left out: it moves the output by under {max(most, 0.001):.1%} of its motion")


def _explained(spec: Spec, term: Term) -> str:
    names = spec.input_names
    curved = [axis for axis in term.axes if axis.size > 2]
    straight = [names[index] for index in term.inputs if index not in {axis.input for axis in curved}]
    shapes = " and ".join(f"{names[axis.input]} ({_shape(axis)})" for axis in curved)
    if not curved:
        return f"the effect of {straight[-1]} is in proportion to {' times '.join(straight[:-1])}"
    return f"the effect of {' times '.join(straight)} varies with {shapes}" if straight else f"it bends with {shapes}"


def _shape(axis: Axis) -> str:
    return _SHAPES[axis.degree] if axis.cells == 1 else f"{_SHAPES[axis.degree]} in {axis.cells} pieces"
