"""The two packets, which are plain vectors of floats laid out from a spec."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from loftline.arrays import Floats
from loftline.errors import InputError
from loftline.results import Event
from loftline.spec import Spec
from loftline_client.bridge.listener import MOST_BYTES
from loftline_client.reply import Reply

ByteOrder = Literal["little", "big"]

COMMANDS = None, "freeze", "resume", "reset"  # by their number in a packet
# The number of an event's kind in a packet is its place here, from 1.
EVENT_KINDS = "sudden", "gradual", "contradiction", "jammed", "slowed", "floating", "stopped", "recovered"
NO_VERSION = -1  # in a reply that holds no new estimate
LATEST_SINGLE_TIME = 16384.0  # s: from here on, 32 bits cannot resolve a millisecond
ODDEST = 12.0  # decades from 1, beyond which one number is as unlikely as another


class Field(NamedTuple):
    group: str
    label: str


class Request(NamedTuple):
    x: Floats
    y: Floats | None
    t: float
    command: int


class Packets:
    """Without `learn`, a request has no outputs and only asks. With `commands`, both packets end in a command.

    `health` and `excitation` add fields after all of the reply's others, so that none of those moves.
    """

    def __init__(
        self,
        spec: Spec,
        byte_order: ByteOrder = "little",
        bits: int = 64,
        learn: bool = True,
        commands: bool = False,
        health: bool = False,
        excitation: bool = False,
    ) -> None:
        if byte_order not in ("little", "big") or bits not in (32, 64):
            raise InputError(f"floats must be little- or big-endian, of 32 or 64 bits, not {byte_order!r} of {bits}")
        self.byte_order, self.bits, self.learn, self.width = byte_order, bits, learn, bits // 8
        self.commands, command = commands, [""] if commands else []
        self._type = np.dtype(f"f{self.width}").newbyteorder(byte_order)
        self._inputs, self._outputs = len(spec.inputs), len(spec.outputs)
        self.health, self.excitation, self._controls = health, excitation, spec.controls
        self._control_names = controls = [spec.input_names[index] for index in spec.controls]
        pairs = [f"d {output} / d {name}" for output, name in product(spec.output_names, spec.input_names)]
        self.request = _fields(t=[""], x=spec.input_names, y=spec.output_names if learn else [], command=command)
        self.reply = _fields(
            t=[""],
            version=[""],
            inside=[""],
            coverage=[""],
            value=spec.output_names,
            jacobian=pairs,
            jacobian_std=pairs,
            identified=pairs,
            x=spec.input_names,
            command=command,
            behind=[""] if health else [],
            event=["number", "t", "kind", "control", "gain"] if health else [],
            available=controls if health else [],
            excitation=controls if excitation else [],
        )
        if (size := len(self.reply) * self.width) > MOST_BYTES:
            raise InputError(
                f"this spec's reply needs {size:,} bytes, and a UDP packet holds {MOST_BYTES:,}: "
                "use fewer inputs or outputs"
            )

    def unpack(self, packet: bytes) -> Request:
        """From a packet of the right size."""
        with np.errstate(invalid="ignore"):  # a signalling NaN, which the link refuses by name
            numbers = np.frombuffer(packet, self._type).astype(np.float64)
        t, split, command = float(numbers[0]), 1 + self._inputs, numbers[-1] if self.commands else 0
        if self.bits == 32 and abs(t) >= LATEST_SINGLE_TIME:
            raise InputError(f"t is {t:g}; in 32 bits it must be below {LATEST_SINGLE_TIME:g} s. Count from the start")
        if command not in range(len(COMMANDS)):
            raise InputError(f"the command is {command:g}; it must be a whole number from 0 to {len(COMMANDS) - 1}")
        y = numbers[split : split + self._outputs] if self.learn else None
        return Request(numbers[1:split], y, t, int(command))

    def pack(
        self, t: float, reply: Reply, command: int = 0, events: Sequence[Event] = (), excitation: ArrayLike = ()
    ) -> bytes:
        groups = reply.value, reply.jacobian, reply.jacobian_std, reply.identified, reply.x
        options = self._command(command), self._health(reply, events), excitation
        return self._join(t, reply.version, reply.inside, reply.coverage, *groups, *options)

    def pack_held(self, request: bytes, last: Reply | None, command: int = 0, events: Sequence[Event] = ()) -> bytes:
        """The reply when there is no new estimate: the last one, marked as untrustworthy. NaN would crash a plant."""
        t = np.frombuffer(request, self._type, 1)[0].item() if len(request) >= self.width else math.nan
        none = np.zeros((self._outputs, self._inputs))
        value, jacobian, x = (last.value, last.jacobian, last.x) if last else (none[:, 0], none, none[0])
        at_rest = [0] * len(self._controls) if self.excitation else []
        options = self._command(command), self._health(last, events), at_rest
        return self._join([t, NO_VERSION, 0, 0], value, jacobian, none + math.inf, none, x, *options)

    def _command(self, command: int) -> list[int]:
        return [command] if self.commands else []

    def _health(self, reply: Reply | None, events: Sequence[Event]) -> list[float]:
        if not self.health:
            return []
        behind, failed = (reply.behind, reply.unavailable) if reply else (0.0, ())
        newest: list[float] = [0, 0, 0, 0, 1]  # no event, and a whole gain
        if events:
            event = events[-1]
            kind, control = _place(event.kind, EVENT_KINDS), _place(event.control, self._control_names)
            newest = [event.number, event.t, kind, control, 1 if event.gain is None else event.gain]
        return [behind, *newest, *(index not in failed for index in self._controls)]

    def _join(self, *groups: ArrayLike) -> bytes:
        numbers = np.concatenate(groups, axis=None)
        with np.errstate(over="ignore", invalid="ignore"):
            return numbers.astype(self._type).tobytes()

    def order_vote(self, packet: bytes) -> int:
        """1 if the numbers are of more ordinary sizes as read than with their bytes reversed, and -1 if less."""
        ours, reversed_ = (
            _oddness(np.frombuffer(packet, kind).tolist()) for kind in (self._type, self._type.newbyteorder())
        )
        return (ours < reversed_) - (ours > reversed_)


def _fields(**groups: tuple[str, ...] | list[str]) -> list[Field]:
    return [Field(group, label) for group, labels in groups.items() for label in labels]


def _place(name: str | None, names: Sequence[str]) -> int:
    """From 1, and 0 for none."""
    return names.index(name) + 1 if name in names else 0


def _oddness(numbers: list[float]) -> float:
    return sum(min(ODDEST, abs(math.log10(abs(number)))) for number in numbers if number)
