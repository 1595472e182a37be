"""What a user has earned, in terms that no algorithm owns. docs/model-file.md defines each part."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats, Ints
from loftline.basis.layout import Layout
from loftline.conditioning.actuators import known_lag
from loftline.learn.coarse.basis import describe
from loftline.learn.noise.excitation import sum_motion
from loftline.learn.samples import some
from loftline.optimum.information import Information, Samples

if TYPE_CHECKING:
    from loftline.fit import Fitted


class Statistics(NamedTuple):
    """Each is by output."""

    weight: Floats  # of the samples learnt
    mean: Floats
    variance: Floats
    noise: Floats
    correlation: Floats


class Changes(NamedTuple):
    """What faults have done. All are by output and input."""

    gains: Floats
    gain_variance: Floats
    slope_variance: Floats
    mirrored: Flags


class Summed(NamedTuple):
    """One output's normal equations."""

    basis: Ints  # see `coarse.basis.describe`
    information: Information
    strengths: Floats | None = None  # of the prior, if they have been chosen for this basis


class Knowledge(NamedTuple):
    coefficients: Floats
    affine: Floats  # (outputs, 1 + inputs): the constant, then the slopes in order
    offsets: Floats  # likewise
    bias: Floats  # (outputs): added to the values until the next sample
    changes: Changes
    timing: tuple[Floats, Floats, Floats]  # lags, shifts and rate terms: see `timing.estimates`
    statistics: Statistics
    moments: Floats  # see `noise.excitation`
    separable: Flags
    visits: Floats  # (cells)
    equations: dict[int, Summed]  # by output, for those that have them
    samples: Samples  # some or all of the samples learnt
    recent: Samples  # the newest, which are in neither `samples` nor `equations`


def from_fit(layout: Layout, fitted: "Fitted") -> Knowledge:
    samples, solutions, shape = fitted.samples, fitted.solutions, (len(layout.spec.outputs), len(layout.spec.inputs))
    affine, offsets = np.zeros((2, shape[0], 1 + shape[1]))
    offsets[:, 0], splines, equations, figures = fitted.origin, [], {}, []
    for output, solution in enumerate(solutions):
        head, weight, target = 1 + len(layout.spec.slopes[output]), samples.weight[:, output], samples.target[:, output]
        affine[output, :head] = solution.parameters[:head]
        splines.append(solution.parameters[head:])
        if solution.information is not None:
            equations[output] = Summed(describe(layout.spec.terms[output]), solution.information, solution.strengths)
        mean = np.average(target, weights=weight)
        variance = np.average((target - mean) ** 2, weights=weight)
        noise = solution.noise * (variance > 0)
        figures.append((weight.sum(), fitted.origin[output] + mean, variance, noise, solution.correlation))
    unchanged = np.zeros(shape)
    return Knowledge(
        np.concatenate(splines),
        affine,
        offsets,
        bias=np.zeros(shape[0]),
        changes=Changes(np.ones(shape), unchanged, unchanged, unchanged != 0),
        timing=(np.array([known_lag(entry) for entry in layout.spec.inputs]), unchanged[0], unchanged),
        statistics=Statistics(*np.array(figures).T),
        moments=sum_motion(layout, samples.x, np.asarray(samples.weight.any(axis=1))),
        separable=unchanged != 0,
        visits=np.zeros(layout.cells),
        equations=equations,
        samples=samples,
        recent=some(samples, slice(0)),
    )
