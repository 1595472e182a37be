"""A model that learns from a stream of samples, and answers from immutable versions."""

from threading import RLock
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats, as_rows
from loftline.basis.design import build_design
from loftline.basis.layout import Layout
from loftline.basis.tables import build_tables
from loftline.checkpoints import Checkpoints
from loftline.conditioning import Actuators, Conditioner, Paces, check_rows, raw_row, require_seconds
from loftline.dab import Smoother
from loftline.density import Coverage
from loftline.errors import InputError
from loftline.learn.budget import learner_bytes
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.columns import place_columns
from loftline.learn.faults.actuators import ACTUATOR_KINDS
from loftline.learn.faults.findings import Finding
from loftline.learn.knowledge import from_fit
from loftline.learn.learner import Learner
from loftline.model_file import FORMAT, FORMAT_VERSION, FilePath, Header, read_model, write_model
from loftline.publish import Out, Publisher
from loftline.results import Assessment, Estimate, Event, Health
from loftline.saved import Arrays, prefixed, require, under
from loftline.spec import Spec, SpecSource, read_spec
from loftline.streams import MAX_STREAMS, Streams

if TYPE_CHECKING:
    from loftline.fit import FitReport, Progress

MAX_EVENTS = 1000  # the newest are kept


class Model:
    """y = f(x), where each output is a constant, slopes and a sum of spline terms.

    Any number of threads may evaluate and assess while another learns; calls that change the model take turns.
    """

    def __init__(self, spec: SpecSource, smoother: Smoother | None = None, backend: str = "auto") -> None:
        """`smoother` is a pool to share with other models. Without one, the model makes its own on `backend`."""
        self._set_up(read_spec(spec), smoother or Smoother(backend=backend), first_version=0)
        self.reset()

    def _set_up(self, spec: Spec, smoother: Smoother, first_version: int) -> None:
        """All but what is learnt, which `reset` or `_restore` then supplies."""
        self.spec = spec
        self.samples = 0  # given to `learn` and `fit` so far
        self.dropped: dict[str, int] = {}  # of those, the rows that conditioning left out, by cause
        self.frozen = False
        self.events: tuple[Event, ...] = ()
        self.notes: dict[str, Any] = {}  # the user's own, saved with the model as JSON
        self._smoother = smoother
        self._layout = Layout(self.spec)
        self._design = build_design(self._layout, build_tables(self._layout))
        self._publisher = Publisher(self._layout, self._design.tables, first_version)
        self._use_basis(CoarseBasis(self._layout))
        self._checkpoints = Checkpoints()
        self._turn = RLock()

    def _use_basis(self, basis: CoarseBasis) -> None:
        """Every stream starts afresh, since its filters are laid out for the basis."""
        self._basis = basis
        self._streams = Streams(self.spec, place_columns(basis))
        self._paces = Paces(self.spec, MAX_STREAMS)

    def __repr__(self) -> str:
        outputs, inputs = ", ".join(self.spec.output_names), ", ".join(self.spec.input_names)
        return f"<Model of {outputs} in {inputs}: {self.samples} samples, version {self.version.number}>"

    def evaluate(self, x: ArrayLike, out: Out | None = None) -> Estimate:
        """Value and Jacobian at `x`, shaped (..., inputs). `out` is an earlier result or a (value, jacobian) pair."""
        return self.version.evaluate(x, out)

    def assess(self, x: ArrayLike) -> Assessment:
        """How far the Jacobian at `x`, shaped (..., inputs), can be trusted."""
        return self.version.assess(x)

    @property
    def health(self) -> Health:
        """Each control's gain and whether it can be counted on, and the timing that has been learnt."""
        return self.version.trust.health()

    def positions(self, x: ArrayLike, t: ArrayLike | None = None, stream: str = "") -> Floats:
        """`x` with each command replaced by its actuator's position at `t`, by the lags learnt so far.

        It is where to `evaluate`. Call it with each of a stream's rows in turn, since an actuator has memory.
        """
        rows = as_rows(x, "x", self.spec.input_names)
        _require_name(stream)
        with self._turn:
            source = self._streams.use(stream)
            actuators = source.actuators = source.actuators or Actuators(self.spec)
            actuators.use_lags(self.version.trust.lags)
            return actuators.advance(rows, t).reshape(np.shape(x))

    def check(self, x: ArrayLike, y: ArrayLike, t: ArrayLike | None = None) -> tuple[Floats, Floats, Floats | None]:
        """The rows as `learn` would take them, or the error that it would raise for their shapes and values."""
        return check_rows(self.spec, x, y, t)

    def learn(
        self,
        x: ArrayLike,
        y: ArrayLike,
        t: ArrayLike | None = None,
        stream: str = "",
        effort: float = 1.0,
        *,
        check_pace: bool = True,
    ) -> None:
        """Learn from one row or many, at times `t` in seconds, and publish a version.

        Each `stream` has its own filters. An `effort` below 1 thins the replay and the solves. How the rows are
        split into calls does not change what is learnt. Times that are plainly not seconds are refused; a caller that
        has judged them already, as they arrived, turns `check_pace` off.
        """
        x, y, t = self.check(x, y, t)
        if not 0 <= effort <= 1:
            raise InputError(f"effort is {effort}; it must be from 0 to 1")
        _require_name(stream)
        with self._turn:
            if check_pace:
                self._paces.check(stream, t)
            source, first, given = self._streams.use(stream), self.samples, t
            self.samples += len(x)
            x, y, t = source.conditioner.process(x, y, t)
            self._count_dropped(source.conditioner)
            if self.frozen or not len(x):
                return
            times = np.zeros(len(x)) if t is None else t
            for sample, finding in self._learner.learn(source.source, x, y, times, float(effort)):
                row = sample if given is None or t is given else raw_row(given, times[: sample + 1])
                self._announce(finding, float(first + row if t is None else t[sample]), first + row + 1)
            self._coverage.update(x)
            self._publish()

    def fit(
        self, x: ArrayLike, y: ArrayLike, t: ArrayLike | None = None, progress: "Progress | None" = None
    ) -> "FitReport":
        """Replace all learning with the exact penalised optimum of these rows, from which `learn` goes on.

        A lag that the spec leaves "auto" is found in the rows, and `spec` then holds it.
        """
        from loftline.fit import as_series, find_bursts, fit_samples  # its kernels are of no use to a server

        x, y, t = self.check(x, y, t)
        given, spec = len(x), self.spec
        require_seconds(spec, t)
        if (bursts := find_bursts(spec, x, y, t)).any():
            y = np.where(bursts, np.nan, y)
        if t is not None and spec.unknown_lags:
            from loftline.logs.lag import find_lags, with_lags

            spec = with_lags(spec, find_lags(spec, x, y, t))
        conditioner, raw = Conditioner(spec), (x, y, t)
        x, y, t = conditioner.process(x, y, t)
        if not len(x):
            raise InputError(f"there is nothing to fit: {given} rows were given, and none is left after conditioning")
        fitted = fit_samples(self._layout, self._design, x, y, t, progress)
        basis = self._basis if spec is self.spec else CoarseBasis(Layout(spec))
        learner, coverage = Learner(basis, self._design, self._smoother), Coverage(spec)
        learner.start_from(from_fit(basis.fine, fitted))
        kept = fitted.samples.weight.any(axis=1)
        if t is not None and (series := as_series(Conditioner(spec, wide=True).process(*raw), t, fitted)):
            learner.fit_series(*series)
        coverage.update(x if kept.all() else x[kept])
        with self._turn:
            self.samples += given
            self._count_dropped(conditioner)
            if spec is not self.spec:  # only its lags differ, and the layout does not depend on them
                self.spec = self._layout.spec = spec
                forgotten = self.forgotten_streams
                self._use_basis(basis)
                self._streams.forgotten = forgotten
            self._switch(learner, coverage)
        return fitted.report._replace(rejected=fitted.report.rejected + bursts.sum(axis=0))

    def freeze(self) -> None:
        """Stop learning. Samples still keep the filters current, but change nothing that is served."""
        self.frozen = True

    def resume(self) -> None:
        self.frozen = False

    def reset(self) -> None:
        """Forget all that was learnt. Checkpoints, events and counts stay."""
        with self._turn:
            self._switch(*self._new_state())

    def period(self, stream: str = "") -> float:
        """The usual seconds between a stream's rows as they are given, before conditioning averages any."""
        with self._turn:
            source = self._streams.get(stream)
            return (source.conditioner.step if source else 0.0) or self.version.trust.period

    @property
    def forgotten_streams(self) -> int:
        """How often a stream's filters were given up to make room for another's."""
        return self._streams.forgotten

    @property
    def checkpoints(self) -> tuple[str, ...]:
        return tuple(self._checkpoints)

    def checkpoint(self, name: str) -> None:
        """Keep all that has been learnt under this name, replacing a checkpoint that has it."""
        with self._turn:
            self._checkpoints.keep(name, self._arrays())

    def rollback(self, name: str) -> None:
        """Go back to a checkpoint, as a new version."""
        with self._turn:
            self._switch(*self._new_state(self._checkpoints.find(name)))

    def forget_checkpoint(self, name: str) -> None:
        with self._turn:
            self._checkpoints.forget(name)

    @property
    def nbytes(self) -> int:
        """An upper bound on the model's memory, however long it learns from the streams that it has."""
        return model_bytes(self.spec) + self._checkpoints.nbytes + self._streams.nbytes

    def save(self, path: FilePath, *, checkpoints_beside: bool = False) -> None:
        """Write all that learning needs to go on, atomically.

        With `checkpoints_beside`, named checkpoints go in files of their own in the same folder, where later saves
        share them and `load` finds them. Deleting those that no save needs any more is left to the caller.
        """
        with self._turn:
            arrays = self._arrays() | prefixed("streams", self._streams.arrays())
            if checkpoints_beside:
                self._checkpoints.write_beside(path)  # first, so that no file refers to what is not yet on disk
            else:
                arrays |= self._checkpoints.arrays()
            header = Header(
                FORMAT,
                FORMAT_VERSION,
                spec=self.spec.to_mapping(),
                version=self.version.number,
                samples=self.samples,
                frozen=self.frozen,
                events=list(self.events),
                streams=list(self._streams),
                checkpoints=self._checkpoints.entries(checkpoints_beside),
                notes=self.notes,
                dropped=self.dropped,
                forgotten_streams=self.forgotten_streams,
            )
            write_model(path, header, arrays)

    def _restore(self, path: FilePath, header: Header, arrays: Arrays) -> None:
        require(len(header.streams) <= MAX_STREAMS, "streams")
        self.samples, self.frozen, self.notes = header.samples, header.frozen, header.notes
        self.events = tuple(header.events[-MAX_EVENTS:])
        self.dropped, self._streams.forgotten = header.dropped, header.forgotten_streams
        self._checkpoints.restore(path, self.spec, header.checkpoints, arrays)
        for checkpoint in self._checkpoints.values():
            self._new_state(checkpoint)  # a damaged one is found now, not when it is needed
        self._switch(*self._new_state(arrays))
        self._streams.restore(header.streams, under("streams", arrays))

    def _count_dropped(self, conditioner: Conditioner) -> None:
        if new := conditioner.take_dropped():  # replaced whole, since other threads read it
            self.dropped = self.dropped | {cause: self.dropped.get(cause, 0) + rows for cause, rows in new.items()}

    def _arrays(self) -> dict[str, np.ndarray]:
        return self._learner.arrays() | prefixed("model/coverage", self._coverage.arrays())

    def _new_state(self, saved: Arrays | None = None) -> tuple[Learner, Coverage]:
        learner, coverage = Learner(self._basis, self._design, self._smoother), Coverage(self.spec)
        if saved is not None:
            learner.restore(saved)
            coverage.restore(under("model/coverage", saved))
        return learner, coverage

    def _switch(self, learner: Learner, coverage: Coverage) -> None:
        self._learner, self._coverage = learner, coverage
        self._streams.restart_learning()
        self._publish()

    def _publish(self) -> None:
        learner, view = self._learner, self._coverage.view()
        self.version = self._publisher.publish(
            learner.coefficients, learner.take_changed(), learner.affine, learner.gains, learner.uncertainty, view
        )

    def _announce(self, finding: Finding, t: float, sample: int) -> None:
        outputs = tuple(self.spec.output_names[output] for output in finding.outputs)
        control = None if finding.control is None else self.spec.input_names[finding.control]
        events = list(self.events)
        new = Event(t, outputs, finding.kind, events[-1].number + 1 if events else 1, sample, control, finding.gain)
        about_system = [place for place, event in enumerate(events) if event.kind not in ACTUATOR_KINDS]
        if finding.revision and about_system:
            old = events[about_system[-1]]
            events[about_system[-1]] = msgspec.structs.replace(new, t=old.t, number=old.number, sample=old.sample)
        else:
            events.append(new)
        self.events = tuple(events[-MAX_EVENTS:])


def load(path: FilePath, smoother: Smoother | None = None, backend: str = "auto") -> Model:
    """The model that `Model.save` wrote, ready to go on learning."""
    header, spec, arrays = read_model(path)
    model = Model.__new__(Model)  # its constructor would build a learner only to have it replaced
    model._set_up(spec, smoother or Smoother(backend=backend), header.version)
    model._restore(path, header, arrays)
    return model


def model_bytes(spec: Spec) -> int:
    """An upper bound on the memory of a model of this spec, without checkpoints."""
    return learner_bytes(Layout(spec)) + Coverage.nbytes(spec)


def _require_name(stream: object) -> None:
    if not isinstance(stream, str):
        raise InputError(f"stream must be a name, not {type(stream).__name__}")
