"""The two packets, which are plain vectors of floats laid out from a spec."""

import math
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline.errors import InputError
from loftline.spec import Spec
from loftline_client.reply import Reply

ByteOrder = Literal["little", "big"]

MOST_BYTES = 65507  # in one UDP datagram
LATEST_SINGLE_TIME = 16384.0  # s: from here on, 32 bits cannot resolve a millisecond
ODDEST = 12.0  # decades from 1, beyond which one number is as unlikely as another


class Field(NamedTuple):
    group: str
    label: str


class Packets:
    """Without `learn`, a request has no outputs and only asks for an estimate."""

    def __init__(self, spec: Spec, byte_order: ByteOrder = "little", bits: int = 64, learn: bool = True) -> None:
        if byte_order not in ("little", "big") or bits not in (32, 64):
            raise InputError(f"floats must be little- or big-endian, of 32 or 64 bits, not {byte_order!r} of {bits}")
        self.byte_order, self.bits, self.learn, self.width = byte_order, bits, learn, bits // 8
        self._type, self._inputs = np.dtype(f"f{self.width}").newbyteorder(byte_order), len(spec.inputs)
        pairs = [f"d {output} / d {name}" for output, name in product(spec.output_names, spec.input_names)]
        self.request = _fields(t=[""], x=spec.input_names, y=spec.output_names if learn else [])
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
        )
        if (size := len(self.reply) * self.width) > MOST_BYTES:
            raise InputError(f"this spec's reply needs {size:,} bytes, and a UDP packet holds {MOST_BYTES:,}")

    def unpack(self, packet: bytes) -> tuple[Floats, Floats | None, float]:
        """x, y and t, from a packet of the right size."""
        with np.errstate(invalid="ignore"):  # a signalling NaN, which the link refuses by name
            numbers = np.frombuffer(packet, self._type).astype(np.float64)
        t, split = float(numbers[0]), 1 + self._inputs
        if self.bits == 32 and abs(t) >= LATEST_SINGLE_TIME:
            raise InputError(f"t is {t:g}; in 32 bits it must be below {LATEST_SINGLE_TIME:g} s. Count from the start")
        return numbers[1:split], numbers[split:] if self.learn else None, t

    def pack(self, t: float, reply: Reply) -> bytes:
        groups = reply.value, reply.jacobian, reply.jacobian_std, reply.identified, reply.x
        numbers = np.concatenate([[t, reply.version, reply.inside, reply.coverage], *groups], axis=None)
        with np.errstate(over="ignore"):
            return numbers.astype(self._type).tobytes()

    def order_vote(self, packet: bytes) -> int:
        """1 if the numbers are of more ordinary sizes as read than with their bytes reversed, and -1 if less."""
        ours, reversed_ = (
            _oddness(np.frombuffer(packet, kind).tolist()) for kind in (self._type, self._type.newbyteorder())
        )
        return (ours < reversed_) - (ours > reversed_)


def _fields(**groups: tuple[str, ...] | list[str]) -> list[Field]:
    return [Field(group, label) for group, labels in groups.items() for label in labels]


def _oddness(numbers: list[float]) -> float:
    return sum(min(ODDEST, abs(math.log10(abs(number)))) for number in numbers if number)
