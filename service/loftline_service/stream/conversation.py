"""One connection's state, and the reply to each of its frames."""

import asyncio
import math
import uuid
from typing import Any

import msgspec
import numpy as np

from loftline import wire
from loftline.arrays import MAX_MAGNITUDE, Floats, require_finite
from loftline.conditioning import Actuators
from loftline.errors import InputError
from loftline.results import Event
from loftline_service.hosting.entries import Stream
from loftline_service.hosting.hosted import Hosted
from loftline_service.problems import Refusal, as_problem

INLINE_ROWS = 16  # estimated on the event loop; more go to a thread
_decode = msgspec.msgpack.Decoder(wire.Request).decode


class Conversation:
    def __init__(self, hosted: Hosted, may_write: bool) -> None:
        self._hosted, self._may_write, spec = hosted, may_write, hosted.spec
        self._stream = Stream(uuid.uuid4().hex, numbered=False, owner=self)
        self._started = False
        self._inputs, self._outputs = len(spec.inputs), len(spec.outputs)
        self._most_estimates = wire.MAX_FRAME_DERIVATIVES // (self._inputs * self._outputs)
        self._actuators, self._time = Actuators(spec), -math.inf
        self._event = 0
        self._refused: tuple[int, Refusal] | None = None  # later rows must not overtake these

    def close(self) -> None:
        if self._stream.owner is self:
            self._hosted.release(self._stream)

    def quick_reply(self, data: bytes) -> wire.Response | None:
        """The reply to a small step. None for any other frame, which has then changed nothing."""
        try:
            frame = self._read(data)
            if type(frame) is not wire.Step or len(frame.x) > INLINE_ROWS * wire.FLOAT_BYTES * self._inputs:
                return None
            x = self._check(frame)
            return self._conclude(frame, len(x), self._estimate(frame, x))
        except (Refusal, InputError) as error:
            return as_problem(error)

    async def reply(self, data: bytes) -> wire.Response:
        if (quick := self.quick_reply(data)) is not None:
            return quick
        try:
            frame = self._read(data)
            if isinstance(frame, wire.Hello):
                return self._greet(frame)
            if isinstance(frame, wire.Sync):
                return await self._sync(frame)
            x = self._check(frame)
            estimate = await asyncio.to_thread(self._estimate, frame, x)
            self._require_live()
            return self._conclude(frame, len(x), estimate)
        except (Refusal, InputError) as error:
            return as_problem(error)

    def _require_live(self) -> None:
        if self._hosted.gone is not None:
            raise Refusal(410, str(self._hosted.gone))
        if self._stream.owner is not self:
            raise Refusal(409, f"another connection has taken over the stream {self._stream.name!r}")

    def _read(self, data: bytes) -> wire.Request:
        self._require_live()
        try:
            frame: wire.Request = _decode(data)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"a frame is a binary msgpack map of type hello, step or sync: {error}") from error
        return frame

    def _greet(self, hello: wire.Hello) -> wire.Welcome:
        hosted, identity = self._hosted, self._hosted.listed.identity
        if self._started:
            raise InputError("hello comes once, before any samples")
        if hello.identity not in (None, identity):
            raise Refusal(410, f"{hosted.listed.name!r} is now another model: the one you knew was deleted or lost")
        self._started, self._event = True, hello.events
        if hello.stream is not None and self._may_write:
            self._stream = hosted.stream(hello.stream)
            self._stream.owner = self
        return wire.Welcome(
            **self._marks(None),
            identity=identity,
            spec=hosted.spec.to_mapping(),
            needs_time=hosted.needs_time,
            may_write=self._may_write,
        )

    async def _sync(self, sync: wire.Sync) -> wire.Progress:
        stream, hosted = self._stream, self._hosted
        await hosted.until(
            lambda: stream.stored >= sync.stored and stream.learnt >= sync.learnt,
            wire.SYNC_SECONDS,
            disk=stream.stored < sync.stored,
        )
        return wire.Progress(**self._marks(hosted.fault))

    def _check(self, step: wire.Step) -> Floats:
        rows, extra = divmod(len(step.x), wire.FLOAT_BYTES * self._inputs)
        spec = self._hosted.spec
        if extra or not rows:
            raise InputError(
                f"x has {len(step.x)} bytes; a row is {self._inputs} float64: {', '.join(spec.input_names)}"
            )
        if rows > wire.MAX_FRAME_ROWS or (rows > self._most_estimates and step.estimate == "all"):
            most = min(wire.MAX_FRAME_ROWS, self._most_estimates if step.estimate == "all" else rows)
            raise Refusal(413, f"the frame has {rows:,} rows; the limit is {most:,}")
        _check_block(step.x, rows, "x", spec.input_names)
        if step.t is not None:
            _check_block(step.t, rows, "t", ("t",))
        if step.y is not None:
            if not self._may_write:
                raise Refusal(403, "this token is read-only")
            _check_block(step.y, rows, "y", spec.output_names)
            if step.t is None and self._hosted.needs_time:
                raise InputError("t is missing: this spec conditions its signals, so each row needs its time in s")
            if (step.seq or self._stream.accepted) + rows > wire.MAX_SEQ:
                raise InputError(f"the last row's number must be below {wire.MAX_SEQ}")
        return np.ndarray((rows, self._inputs), np.float64, bytearray(step.x))

    def _estimate(self, step: wire.Step, x: Floats) -> wire.Answer | None:
        if self._actuators.active:
            x = self._positions(step, x)
        if step.estimate == "none":
            return None
        rows = x[-1:] if step.estimate == "last" else x
        point = rows[0] if len(rows) == 1 else rows
        version = self._hosted.learner.model.version
        try:
            estimate = version.evaluate(point)
        except InputError:
            self._actuators = Actuators(self._hosted.spec)  # they must not go on from so wild a command
            raise
        std, identified = version.trust.assess(version, rows)  # `assess` would check the rows a third time
        return wire.Answer(
            accepted=0,
            stored=0,
            learnt=0,
            version=estimate.version,
            x=point.tobytes(),
            value=estimate.value.tobytes(),
            jacobian=estimate.jacobian.tobytes(),
            inside=b"\1" if estimate.inside is np.True_ else estimate.inside.tobytes(),
            jacobian_std=std.tobytes(),
            identified=identified.tobytes(),
            coverage=version.coverage.at(rows).tobytes(),
        )

    def _positions(self, step: wire.Step, x: Floats) -> Floats:
        t = None if step.t is None else np.frombuffer(bytearray(step.t))
        # Rows sent again ask for no estimate, and the actuators may have moved past them.
        if step.estimate == "none" and (t is None or t[0] <= self._time):
            return x
        positions = self._actuators.advance(x, t)
        self._time = self._time if t is None else t[-1]
        return positions

    def _conclude(self, step: wire.Step, rows: int, answer: wire.Answer | None) -> wire.Progress:
        refusal = None if step.y is None else self._accept(step, step.y, rows)
        if answer is None:
            return wire.Progress(**self._marks(refusal))
        stream = self._stream
        answer.accepted, answer.stored, answer.learnt = stream.accepted, stream.stored, stream.learnt
        answer.events, answer.refused = self._new_events(), as_problem(refusal) if refusal else None
        return answer

    def _accept(self, step: wire.Step, y: bytes, rows: int) -> Refusal | None:
        stream, x, t = self._stream, step.x, step.t or b""
        first = step.seq or stream.accepted + 1
        if self._refused is not None and first > self._refused[0]:
            return self._refused[1]
        if (known := stream.accepted + 1 - first) >= rows:
            return None
        if (refusal := self._hosted.obstacle()) is not None:
            self._refused = max(first, stream.accepted + 1), refusal
            return refusal
        if known > 0:
            x, y, t = (block[len(block) // rows * known :] for block in (x, y, t))
            first, rows = first + known, rows - known
        self._hosted.gather(stream, first, rows, x, y, t)
        self._started, self._refused = True, None
        return None

    def _marks(self, refusal: Refusal | None) -> dict[str, Any]:
        stream = self._stream
        marks = {"accepted": stream.accepted, "stored": stream.stored, "learnt": stream.learnt}
        return marks | {"events": self._new_events(), "refused": as_problem(refusal) if refusal else None}

    def _new_events(self) -> tuple[Event, ...]:
        events = self._hosted.learner.model.events
        if not events or events[-1].number <= self._event:
            return ()
        known, self._event = self._event, events[-1].number
        return tuple(event for event in events if event.number > known)


def _check_block(data: bytes, rows: int, label: str, names: tuple[str, ...]) -> None:
    if len(data) != rows * len(names) * wire.FLOAT_BYTES:
        raise InputError(f"{label} has {len(data)} bytes; it needs {rows} rows of float64: {', '.join(names)}")
    if rows > 1 or not math.hypot(*memoryview(data).cast("d")) <= MAX_MAGNITUDE:  # one row needs no array
        require_finite(np.frombuffer(data).reshape(rows, -1), label, names)
