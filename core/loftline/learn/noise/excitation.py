"""The excitation monitor: sums of the inputs' motion, and the quiet levels and explored bounds that follow."""

from typing import NamedTuple

import numpy as np

from loftline.arrays import Flags, Floats, Records
from loftline.basis.design import scaled
from loftline.basis.layout import Layout
from loftline.basis.tables import input_table
from loftline.jit import inline, kernel
from loftline.learn import tuning
from loftline.learn.noise import motion
from loftline.learn.noise.gate import Gate, quiet_levels
from loftline.optimum.setting import amplitude
from loftline.saved import Derived


class Excitation(NamedTuple):
    moments: Floats  # (1 + inputs, 1 + inputs): sums of products of 1 and the scaled inputs
    quiet: Floats  # (inputs): see `noise.gate`
    explored: Floats  # (2, inputs): scaled bounds, for an input that has not yet moved on its own, of where it has been
    pace: Floats  # sums of the gate's `step` and `swing`
    roles: Derived[Floats]  # (inputs): see `noise.gate.admit`
    scratch: Derived[Floats]


def new_excitation(layout: Layout) -> Excitation:
    spec, inputs = layout.spec, len(layout.spec.inputs)
    roles = np.array([(index in spec.named_inputs) * (1.0 + entry.control) for index, entry in enumerate(spec.inputs)])
    return Excitation(
        np.zeros((1 + inputs,) * 2), np.zeros(inputs), np.zeros((2, inputs)), np.zeros(2), roles, np.ones(1 + inputs)
    )


@inline
def add_motion(excitation: Excitation, inputs: Records, x: Floats) -> None:
    z = excitation.scratch
    for i in range(len(x)):
        z[1 + i] = scaled(inputs, i, x[i], 1.0) if excitation.roles[i] else 0.0
    for i in range(len(z)):
        for j in range(len(z)):
            excitation.moments[i, j] += z[i] * z[j]


@inline
def add_pace(excitation: Excitation, gate: Gate) -> None:
    excitation.pace[0] += gate.stream[0].step
    excitation.pace[1] += gate.stream[0].swing


class ExcitationMonitor:
    def __init__(self, layout: Layout, excitation: Excitation, scales: Records) -> None:
        self._layout, self._excitation, self._scales = layout, excitation, scales
        # Each output's inputs, padded with ones that never move, so that all outputs are taken at once.
        counts = np.array([len(slopes) for slopes in layout.spec.slopes])
        self._real = np.arange(counts.max()) < counts[:, None]
        self._named = np.zeros(self._real.shape, np.int64)
        self._named[self._real] = self._inputs = np.concatenate(layout.spec.slopes).astype(np.int64)
        self._rows = np.pad(1 + self._named, ((0, 0), (1, 0)))[..., None]  # of the moments
        used = np.pad(self._real, ((0, 0), (1, 0)), constant_values=True)[..., None]
        self._used = used & used.mT
        shape = len(counts), len(layout.spec.inputs)
        self.motion = motion.Motion(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.bool_))  # by output and input
        self.updated = np.zeros(1)  # the samples learnt at the last update

    @property
    def learnt(self) -> float:
        return float(self._excitation.moments.item(0))

    @property
    def all_separable(self) -> bool:
        """Whether each input that an output names has moved on its own."""
        return bool(np.count_nonzero(self.motion.separable) == len(self._inputs))

    def update(self, slopes: Floats) -> None:
        """`slopes` is by output and scaled input."""
        excitation, new_samples, self.updated[0] = self._excitation, self.learnt - self.updated.item(), self.learnt
        real, places = self._real, (np.arange(len(self._named))[:, None], self._named)
        moments = excitation.moments[self._rows, self._rows.mT] * self._used
        resolutions = (np.sqrt(self._scales["noise"])[:, None] + 1e-100) / (np.abs(slopes[places]) + 1e-150)
        found = motion.motion(moments, motion.Motion._make(a[places] for a in self.motion), new_samples, resolutions)
        for table, rows in zip(self.motion, found, strict=True):
            table[real.nonzero()[0], self._inputs] = rows[real]
        finest, separable = np.full(len(excitation.quiet), np.inf), np.ones(len(excitation.quiet), np.bool_)
        np.minimum.at(finest, self._inputs, np.where(found.separable, resolutions, np.inf)[real])
        separable[self._named[real & ~found.separable]] = False
        excitation.quiet[:] = quiet_levels(motion.deviations(excitation.moments), finest)
        excitation.explored[:] = motion.explored(excitation.moments, separable & (self.learnt > tuning.NOVICE_SAMPLES))

    def take_over(self, moments: Floats, separable: Flags) -> None:
        self._excitation.moments[:], self.motion.separable[:] = moments, separable

    def arrays(self) -> dict[str, np.ndarray]:
        return self.motion._asdict() | {"updated": self.updated}

    def spread(self) -> tuple[Floats, Floats]:
        """The mean and the deviation of each scaled input."""
        moments = self._excitation.moments
        return moments[0, 1:] / max(moments[0, 0], 1.0), motion.deviations(moments)

    def samples_a_radian(self) -> float:
        """Of the controls' motion, or of all inputs' if there are none."""
        step, swing = self._excitation.pace.tolist()
        return float(np.sqrt(abs(swing / step))) if step else 1.0

    def moves(self, x: Floats) -> Floats:
        """The square of each step of those inputs."""
        return np.asarray((np.diff(self._pacing(x), axis=0) ** 2).sum(axis=1))

    def set_pace(self, x: Floats, window: int) -> None:
        """As if the gate had seen these rows, with so many in its memory."""
        z, window = self._pacing(x), min(max(window, 2), len(x))
        swing = z[: len(z) // window * window].reshape(-1, window, z.shape[1]).var(axis=1).sum() * window
        self._excitation.pace[:] = self.moves(x).sum(), swing

    def _pacing(self, x: Floats) -> Floats:
        columns = self._excitation.roles == self._excitation.roles.max()
        return np.asarray(x[:, columns] / self._layout.half_range[columns])

    def amplitude(self, output: int) -> float:
        """How much the output would vary over its inputs' whole ranges."""
        scales = self._scales[output]
        return amplitude(max(scales["variance"], scales["noise"]) ** 0.5, self.motion.deviation[output])


def sum_motion(layout: Layout, x: Floats, used: Flags) -> Floats:
    """The moments of the rows that are used."""
    excitation = new_excitation(layout)
    _add_all(excitation, input_table(layout), x, used)
    return excitation.moments


@kernel
def _add_all(excitation: Excitation, inputs: Records, x: Floats, used: Flags) -> None:
    for row in range(len(x)):
        if used[row]:
            add_motion(excitation, inputs, x[row])
