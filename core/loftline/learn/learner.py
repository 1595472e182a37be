"""One model's learning state, and the driver of its compiled loop."""

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loftline import dab
from loftline.arrays import Floats, Ints
from loftline.basis.design import Design, Row
from loftline.basis.layout import Layout
from loftline.basis.row import Point, locate
from loftline.jit import kernel
from loftline.learn.blocks import adopt
from loftline.learn.chores import Chores
from loftline.learn.detector import train_as_if
from loftline.learn.engine import advance
from loftline.learn.gate import Gate
from loftline.learn.intake import add_moments
from loftline.learn.kalman import MAX_PENDING
from loftline.learn.levels import LOCAL_SPAN, SPANS, UNSCREENED
from loftline.learn.mirror import mirror_matrix
from loftline.learn.replay import BUCKETS, row_bytes, store_capacity
from loftline.learn.served import served_affine
from loftline.learn.soundness import require_sound
from loftline.learn.state import (
    HELD_ROWS,
    SUDDEN,
    UNPUBLISHED,
    UNSMOOTHED,
    Scratch,
    new_memory,
    new_passes,
    new_scratch,
)
from loftline.learn.surface import Surface, predict, visit
from loftline.learn.trust import Trust
from loftline.optimum.information import Samples
from loftline.optimum.lapack import one_blas_thread
from loftline.optimum.posterior import MAX_DENSE_SIZE
from loftline.optimum.setting import nominal_parameters
from loftline.saved import copy_arrays, flatten, prefixed, require

if TYPE_CHECKING:
    from loftline.fit import Fitted

INLINE_COEFFICIENTS = 1 << 16  # a smaller pass runs inside the loop: handing it to the pool would cost more
SMALL_MODEL = 4096  # coefficients, below which a version copies them all
MAX_POLISHED_ENTRIES = 1 << 23  # over all outputs' covariances
FITTED_STEPS = 1000.0  # ADAM steps that each fitted sample is worth, so that its next steps are small
HINDSIGHT_SPIKE = 10.0  # times the spread of the first samples


class Change(NamedTuple):
    row: int
    outputs: list[int]
    sudden: bool


def polished_sizes(layout: Layout) -> list[int]:
    """Each output's parameters if it is polished, and otherwise 0."""
    sizes, room = [], MAX_POLISHED_ENTRIES * layout.spec.learning.polish
    for slopes, span in zip(layout.spec.slopes, layout.spans, strict=True):
        size = 1 + len(slopes) + span.stop - span.start
        sizes.append(size if size <= MAX_DENSE_SIZE and size**2 <= room else 0)
        room -= sizes[-1] ** 2
    return sizes


def learner_bytes(layout: Layout) -> int:
    """An upper bound, with the published versions' buffers and a solve's temporaries."""
    sizes = polished_sizes(layout)
    outputs, inputs = len(sizes), len(layout.spec.inputs)
    vertices = sum(prod(axis.cells + 1 for axis in placed.term.axes) for placed in layout.terms)
    axis_cells = sum(axis.cells + 1 for axis in {axis for placed in layout.terms for axis in placed.term.axes})
    splines = 4 * layout.local_size + 5 * layout.size + 6 * layout.cells + 2 * vertices + 128 * axis_cells
    polish = 4 * sum(size * (size + MAX_PENDING) for size in sizes) + 4 * max(sizes) ** 2
    rows = HELD_ROWS + (0 if all(sizes) else store_capacity(layout))
    small = outputs * (6 * (2 + inputs) ** 2 + 100 * inputs) + 128 * len(layout.pieces) + 2 * BUCKETS
    return 8 * (splines + polish + small) + rows * row_bytes(layout)


class Learner:
    def __init__(self, layout: Layout, design: Design, smoother: dab.Smoother) -> None:
        self._layout, self._design, self._smoother = layout, design, smoother
        self._passes = new_passes(layout)
        self._scratch = new_scratch(layout, design, polished_sizes(layout))
        largest = max((placed.term.block for placed in layout.terms), default=1)
        self._inline_vertices = 0 if smoother.backend == "cuda" else INLINE_COEFFICIENTS // largest
        self._changed = np.empty(layout.size, np.int64)
        self._spare: list[tuple[Point, Row]] = []
        self.affine = np.zeros((len(layout.spec.outputs), 1 + len(layout.spec.inputs)))
        self._opening = np.zeros((UNSCREENED, len(layout.spec.inputs) + len(layout.spec.outputs)))
        self._begin()

    def _begin(self) -> None:
        layout, design = self._layout, self._design
        memory = new_memory(layout, design, polished_sizes(layout))
        for output, slopes in enumerate(layout.spec.slopes):
            memory.surface.affine[output, : 1 + len(slopes)] = nominal_parameters(layout, output, 1 + len(slopes))
        self._chores = Chores(layout, design, memory, self._passes, self._scratch)
        self._passes.counts[:] = 0
        self._chores.survey()
        self.refresh()

    def refresh(self) -> None:
        """Make ready to publish, after the state was set from outside the loop."""
        served_affine(self._design, self._chores.memory, self.affine)
        self.trust = Trust(self._design, self._chores.evidence(), self._spare)
        self._everything_changed = True

    @property
    def surface(self) -> Surface:
        return self._chores.memory.surface

    def learn(self, gate: Gate, x: Floats, y: Floats, t: Floats, effort: float) -> list[Change]:
        """Takes checked, writable, C-ordered arrays."""
        if (seen := self._chores.memory.clock[0]["seen"]) < UNSCREENED:
            opening = self._opening[seen : seen + len(x)]
            opening[:] = np.hstack([x[: len(opening)], y[: len(opening)]])
        return self._run(gate, x, y, t, effort)

    def _run(self, gate: Gate, x: Floats, y: Floats, t: Floats, effort: float) -> list[Change]:
        changes: list[Change] = []
        row, passes = 0, self._passes
        while True:
            memory = self._chores.memory
            arguments = gate, x, y, t, row, effort, self._inline_vertices, self.affine
            row = advance(self._design, memory, passes, self._scratch, *arguments)
            if passes.counts[2] > self._inline_vertices:
                surface, vertices = memory.surface, passes.vertices[: passes.counts[2]]
                self._smoother.run(passes.plan, surface.local, surface.visits, vertices, surface.reduced, row <= len(x))
            if row > len(x):
                return changes
            clock = memory.clock[0]
            if clock["seen"] >= clock["chores_due"]:
                with one_blas_thread():
                    if clock["seen"] == UNSCREENED:
                        self._drop_early_spikes(gate, effort)
                    found = self._chores.run(effort, t[row - 1])
                self.trust = Trust(self._design, self._chores.evidence(), self._spare)
                changes += [Change(row - 1, outputs, kind == SUDDEN) for kind, outputs in found.items()]

    def _drop_early_spikes(self, gate: Gate, effort: float) -> None:
        """A spike among the first samples would set the scale for good, so start again without it."""
        x, y = np.hsplit(self._opening, [len(self._layout.spec.inputs)])
        away = np.abs(y - np.median(y, axis=0))
        sound = (away <= HINDSIGHT_SPIKE * np.quantile(away, 0.6, axis=0)).all(axis=1)
        self._opening[:] = 0.0  # nothing stands out from that, so this happens once
        if sound.any() and not sound.all():
            x, y = x[sound], y[sound]
            self._begin()
            self._chores.memory.clock["seen"] = UNSCREENED - len(x)
            self._run(gate, x, y, np.zeros(len(x)), effort)

    def take_changed(self) -> Ints | None:
        """The B-spline coefficients that have changed since the last call, or None for any."""
        polished = self._chores.memory.status["polished_since"]
        if self._everything_changed or self._layout.size <= SMALL_MODEL:
            self._everything_changed = False
            return None
        vertices = self._passes.vertices[: self._passes.counts[2]]
        changed = [self._changed[: dab.coefficients_of_vertices(self._passes.plan, vertices, self._changed)]]
        for output in polished.nonzero()[0]:
            span = self._layout.spans[output]
            changed.append(np.arange(span.start, span.stop))
            polished[output] = 0
        return np.concatenate(changed) if len(changed) > 1 else changed[0]

    def start_from(self, fitted: "Fitted") -> None:
        """Take on a batch fit, as if its samples had just been learnt. The learner must be new."""
        chores, design, samples = self._chores, self._design, fitted.samples
        memory = chores.memory
        memory.surface.offsets[:, 0] = fitted.origin
        rows = np.flatnonzero(samples.weight.any(axis=1))
        _visit_all(design, samples, rows, self._scratch, memory.surface, memory.moments)
        for output, solution in enumerate(fitted.solutions):
            level, weight, target = memory.levels[output], samples.weight[:, output], samples.target[:, output]
            level["count"], mean = weight.sum(), np.average(target, weights=weight)
            level["mean"] = fitted.origin[output] + mean
            level["variance"] = np.average((target - mean) ** 2, weights=weight)
            level["noise"], level["correlation"] = solution.noise * (level["variance"] > 0), solution.correlation
            level["power"] = np.minimum(solution.correlation, SPANS)
            level["slow_error"] = level["noise"] * max(solution.correlation - 1, 0) / SPANS[LOCAL_SPAN]
            level["usual_step"], level["yardstick"] = level["noise"], level["variance"]
            level["credit"] = level["lasting_credit"] = 1.0
            if polish := chores.polishes.get(output):
                assert solution.information is not None
                polish.information, polish.strengths[:] = solution.information, solution.strengths
                polish.noise[0] = level["noise"]
        memory.clock["seen"] = UNSCREENED
        memory.adam.steps[:] = memory.adam.faired[:] = memory.surface.visits * FITTED_STEPS
        memory.adam.affine_steps[:] = len(samples.x) * FITTED_STEPS
        chores.store(samples, rows)
        chores.schedule["solved"] = memory.moments[0, 0]
        with one_blas_thread():
            for output, solution in enumerate(fitted.solutions):  # the survey reads the slopes
                adopt(design, memory.surface, self._passes, output, solution.parameters)
            chores.survey()
            chores.solve(list(chores.polishes), rounds=1)  # for the covariance; it also moves the coefficients
        for output, solution in enumerate(fitted.solutions):
            adopt(design, memory.surface, self._passes, output, solution.parameters)
            named = design.named[output, : design.outputs[output]["slopes"]]
            effects = solution.parameters[1 : 1 + len(named)] * chores.spread.deviation[output, named]
            swing = effects**2 @ np.isin(named, self._layout.spec.controls)
            train_as_if(memory.detector, output, len(rows), solution.correlation, swing)
        self.refresh()

    def warm_up(self) -> None:
        """Run the kernels that only a change or a large pass would. This spoils what has been learnt."""
        self._chores.memory.status[0] = SUDDEN, 0, 0, 0
        self._chores.tracker.episodes["suspected"][0] = 0.0
        mirror_matrix(self._layout, 0, self._layout.spec.controls[0])
        self._chores.tracker.answer(0, 0.0)
        passes, surface = self._passes, self.surface
        self._smoother.run(passes.plan, surface.local, surface.visits, passes.vertices[:1], surface.reduced, False)

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole state by name. These are the live arrays, not copies."""
        chores = self._chores
        stored = chores.memory.clock["stored"][0]
        arrays = dict(flatten("", chores.memory), opening=self._opening)
        for name in arrays:
            if name.startswith(("store.samples.", "store.bucket")):
                arrays[name] = arrays[name][:stored]
        arrays.update(flatten("spread", chores.spread), schedule=chores.schedule, mirrored=chores.mirrored)
        arrays.update(flatten("doubts", self.trust.evidence.doubts))
        arrays |= prefixed("tracker", chores.tracker.arrays())
        for output, polish in chores.polishes.items():
            for name in ("information", "centre", "strengths", "least_strengths", "noise"):
                arrays.update(flatten(f"polish.{output}.{name}", getattr(polish, name)))
        return arrays

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        """Take on the state that `arrays` gave. The learner must be new, and is useless after an error."""
        memory = self._chores.memory
        pass_every, places = int(memory.clock["pass_every"][0]), memory.kalman.places.copy()
        copy_arrays(saved, {"clock": memory.clock})
        require(0 <= memory.clock["stored"][0] <= len(memory.store.bucket), "clock")
        copy_arrays(saved, self.arrays())
        require_sound(memory, self._chores.polishes.values(), pass_every, places)
        memory.dirty[UNPUBLISHED] = False
        cells = memory.dirty[UNSMOOTHED].nonzero()[0]
        self._passes.cells[UNSMOOTHED, : len(cells)], self._passes.counts[UNSMOOTHED] = cells, len(cells)
        served_affine(self._design, memory, self.affine)


@kernel
def _visit_all(
    design: Design, samples: Samples, rows: Ints, scratch: Scratch, surface: Surface, moments: Floats
) -> None:
    for row in rows:
        x, weights = samples.x[row], samples.weight[row]
        locate(design.tables, x, scratch.point)
        add_moments(design, x, scratch, moments)
        for output in range(len(weights)):
            gains, affine = surface.gains[output], surface.affine[output]
            count = predict(design, output, x, gains, scratch.point, affine, surface.local, scratch.active, False)[1]
            visit(scratch.active, count, weights[output], surface.visits, surface.mass)
