"""A checked spec, with every default filled in. Two specs are the same model when they compare equal."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Annotated, Any, Literal, Self

import msgspec

from loftline.errors import SpecError
from loftline.spec.limits import MAX_BOUND

Positive = Annotated[float, msgspec.Meta(gt=0, le=MAX_BOUND)]
Triple = tuple[float, float, float]


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a spec file: a key that it does not declare is an error."""

    @classmethod
    def read(cls, data: Any) -> Self:
        known = cls.__struct_fields__
        if isinstance(data, dict) and (unknown := [key for key in data if key not in known]):
            raise SpecError(f"unknown key {unknown[0]!r}; the keys are {', '.join(known)}")
        try:
            return msgspec.convert(data, cls)
        except msgspec.ValidationError as error:
            raise SpecError(str(error).replace("`$.", "`")) from error


class Conditioning(Table, frozen=True):
    cutoff_hz: Positive | None = None
    highpass_hz: Positive | None = None


class RigidBody(Table, frozen=True, kw_only=True):
    """What turns three gyros, in rad/s, into moment coefficients. Any consistent units will do."""

    outputs: tuple[str, str, str]  # the roll, pitch and yaw coefficients: their columns of y carry p, q and r
    inertia: tuple[Triple, Triple, Triple]
    area: Positive
    span: Positive
    chord: Positive
    dynamic_pressure: str  # an input
    thrust_moments: dict[str, str] = {}  # by output: the input that holds the known moment about that axis

    @property
    def reference(self) -> Triple:
        """The moment about each axis for a unit coefficient and unit dynamic pressure."""
        return self.area * self.span, self.area * self.chord, self.area * self.span


class Learning(Table, frozen=True):
    polish: bool = True


class Input(Table, frozen=True, kw_only=True):
    name: str
    knots: tuple[float, ...]
    degree: int
    continuity: int
    neutral: float
    control: bool = False
    unit: str | None = None
    lag: float | Literal["auto"] = 0.0
    limits: tuple[float, float] | None = None
    delay: float = 0.0
    rate_limit: float | None = None  # units a second
    instrument: bool = False
    command: str | None = None  # the input that holds what was asked of this measured position
    gain_limits: tuple[float, float] | None = None

    @property
    def low(self) -> float:
        return self.knots[0]

    @property
    def high(self) -> float:
        return self.knots[-1]

    @property
    def is_rotor(self) -> bool:
        """A control that rests at an end of its range acts one way only."""
        return self.control and self.neutral in (self.low, self.high)


class Output(Table, frozen=True, kw_only=True):
    name: str
    formula: str
    unit: str | None = None
    differentiate: bool = False
    nominal: dict[str, float] = {}  # derivatives by input name, served until data says otherwise


class Derived(Table, frozen=True, kw_only=True):
    """A channel that is worked out from a log's own."""

    name: str
    formula: str
    unit: str | None = None  # of the result; a formula that is one channel is converted to it


@dataclass(frozen=True)
class Axis:
    """One input's side of a spline."""

    input: int
    knots: tuple[float, ...]
    degree: int
    continuity: int

    @property
    def cells(self) -> int:
        return len(self.knots) - 1

    @property
    def order(self) -> int:
        """Coefficients a cell."""
        return self.degree + 1

    @property
    def step(self) -> int:
        """B-splines that each further cell adds: the multiplicity of an inner knot."""
        return self.degree - self.continuity

    @property
    def size(self) -> int:
        """B-splines along this axis."""
        return self.order + (self.cells - 1) * self.step


@dataclass(frozen=True)
class Term:
    """A product of inputs and one spline. With no axes, the spline is a single number."""

    multipliers: tuple[int, ...]
    axes: tuple[Axis, ...]

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(sorted({*self.multipliers, *(axis.input for axis in self.axes)}))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the B-spline coefficients."""
        return tuple(axis.size for axis in self.axes)

    @property
    def cells(self) -> int:
        return prod(axis.cells for axis in self.axes)

    @property
    def block(self) -> int:
        """Local coefficients in one cell."""
        return prod(axis.order for axis in self.axes)


@dataclass(frozen=True)
class Spec:
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    terms: tuple[tuple[Term, ...], ...]  # by output; its constant and slopes are not listed
    slopes: tuple[tuple[int, ...], ...]  # by output: the inputs that its formula names
    conditioning: Conditioning
    learning: Learning
    rigid_body: RigidBody | None = None
    channels: tuple[Derived, ...] = ()  # each after those that it names

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.inputs)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.outputs)

    @cached_property
    def controls(self) -> tuple[int, ...]:
        return tuple(index for index, entry in enumerate(self.inputs) if entry.control)

    @cached_property
    def instruments(self) -> tuple[int, ...]:
        return tuple(index for index, entry in enumerate(self.inputs) if entry.instrument)

    @cached_property
    def named_inputs(self) -> tuple[int, ...]:
        """Those that some formula names. There is always at least one."""
        return tuple(sorted({index for named in self.slopes for index in named}))

    @property
    def gyro_outputs(self) -> tuple[str, ...]:
        """The rigid body's moment coefficients, whose columns of y carry p, q and r."""
        return self.rigid_body.outputs if self.rigid_body else ()

    @property
    def differentiates(self) -> bool:
        return self.rigid_body is not None or any(entry.differentiate for entry in self.outputs)

    @property
    def filtered(self) -> bool:
        """Whether conditioning mixes neighbouring rows of every signal, and so would smear a spike."""
        return bool(self.differentiates or self.conditioning.cutoff_hz or self.conditioning.highpass_hz)

    @property
    def lagged(self) -> bool:
        """Whether some actuator follows its command late."""
        return any(entry.lag or entry.delay or entry.rate_limit for entry in self.inputs)

    @cached_property
    def needs_time(self) -> bool:
        """Whether each row to learn from needs its time."""
        return self.filtered or self.lagged

    @property
    def unknown_lags(self) -> list[str]:
        """The inputs whose lag is still "auto"."""
        return [entry.name for entry in self.inputs if entry.lag == "auto"]

    @property
    def local_coefficients(self) -> int:
        return sum(term.cells * term.block for terms in self.terms for term in terms)

    def to_mapping(self) -> dict[str, Any]:
        """Plain data that `read_spec` turns back into this spec, even after its keys are sorted."""
        tables = {name: getattr(self, name) for name in ("inputs", "outputs", "conditioning", "learning")}
        tables |= {name: table for name in ("rigid_body", "channels") if (table := getattr(self, name))}
        return msgspec.json.decode(msgspec.json.encode(tables), type=dict[str, Any])
