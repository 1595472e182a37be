"""Starting a learner from a batch fit, as if it had just learnt the fit's samples."""

import numpy as np

from loftline.arrays import Ints
from loftline.basis.row import Record, locate
from loftline.fit import Fitted
from loftline.fit.output import Solution
from loftline.jit import kernel
from loftline.learn.blocks import adopt_parameters
from loftline.learn.chores import Chores
from loftline.learn.detector import train_as_if
from loftline.learn.intake import add_moments
from loftline.learn.levels import LOCAL_SPAN, SPANS, UNSCREENED
from loftline.learn.replay import keep
from loftline.learn.state import Work
from loftline.learn.surface import predict, visit
from loftline.optimum.blas_threads import one_blas_thread
from loftline.optimum.information import Samples
from loftline.packed import Packed, unpack

FITTED_STEPS = 1000.0  # ADAM steps that each fitted sample is worth, so that its next steps are small


def seed(chores: Chores, fitted: Fitted) -> None:
    """The chores must be those of a new learner."""
    memory, design, samples = chores.memory, chores.work.value.design, fitted.samples
    memory.surface.offsets[:, 0] = fitted.origin
    rows = np.flatnonzero(samples.weight.any(axis=1))
    _visit_all(chores.work, samples, rows)
    for output, solution in enumerate(fitted.solutions):
        _set_level(memory.levels[output], fitted, output, solution)
        if polish := chores.solver.polishes.get(output):
            assert solution.information is not None
            polish.information, polish.strengths[:] = solution.information, solution.strengths
            polish.noise[0] = memory.levels["noise"][output]
        adopt_parameters(chores.work, output, solution.parameters)  # the survey reads the slopes
    memory.clock["seen"] = UNSCREENED
    memory.adam.steps[:] = memory.adam.faired[:] = memory.surface.visits * FITTED_STEPS
    memory.adam.affine_steps[:] = len(samples.x) * FITTED_STEPS
    with one_blas_thread:
        chores.surveyor.survey()
        chores.tangles.keep_up()
        chores.solver.solve_all(rounds=1)  # for the covariance; it also moves the coefficients
    for output, solution in enumerate(fitted.solutions):
        adopt_parameters(chores.work, output, solution.parameters)
        named = design.named[output, : design.outputs[output]["slopes"]]
        effects = solution.parameters[1 : 1 + len(named)] * chores.surveyor.spread.deviation[output, named]
        swing = effects**2 @ np.isin(named, design.controls[output, : design.outputs[output]["controls"]])
        train_as_if(memory.detector, output, len(rows), solution.correlation, swing)


def _set_level(level: Record, fitted: Fitted, output: int, solution: Solution) -> None:
    weight, target = fitted.samples.weight[:, output], fitted.samples.target[:, output]
    level["count"], mean = weight.sum(), np.average(target, weights=weight)
    level["mean"] = fitted.origin[output] + mean
    level["variance"] = np.average((target - mean) ** 2, weights=weight)
    level["noise"], level["correlation"] = solution.noise * (level["variance"] > 0), solution.correlation
    level["power"] = np.minimum(solution.correlation, SPANS)
    level["slow_error"] = level["noise"] * max(solution.correlation - 1, 0) / SPANS[LOCAL_SPAN]
    level["usual_step"], level["yardstick"] = level["noise"], level["variance"]
    level["credit"] = level["lasting_credit"] = 1.0


@kernel
def _visit_all(work: Packed[Work], samples: Samples, rows: Ints) -> None:
    design, memory, passes, scratch = unpack(work)
    surface, clock = memory.surface, memory.clock[0]
    for row in rows:
        x, weights = samples.x[row], samples.weight[row]
        locate(design.tables, x, scratch.point)
        add_moments(design, x, scratch, memory.moments)
        for output in range(len(weights)):
            gains, affine = surface.gains[output], surface.affine[output]
            count = predict(design, output, x, gains, scratch.point, affine, surface.local, scratch.active, False)[1]
            visit(scratch.active, count, weights[output], surface, passes.weights)
        if len(memory.store.bucket):
            clock.stored = keep(design.tables, samples, row, scratch.point, memory.seed, memory.store, clock.stored)
