"""One connection's state, and the reply to each of its frames."""

import asyncio
import uuid
from typing import Any

import msgspec
import numpy as np

from loftline import wire
from loftline.conditioning import Pace, longest_step
from loftline.errors import InputError
from loftline.results import Event
from loftline_service.hosting.entries import Stream
from loftline_service.hosting.hosted import Hosted
from loftline_service.problems import Refusal, as_problem
from loftline_service.stream.answers import Answers
from loftline_service.stream.checks import StepChecks

INLINE_ROWS = 16  # estimated on the event loop; more go to a thread
_decode = msgspec.msgpack.Decoder(wire.Request).decode


class Conversation:
    def __init__(self, hosted: Hosted, may_write: bool) -> None:
        self._hosted, self._may_write = hosted, may_write
        self._stream = Stream(uuid.uuid4().hex, numbered=False, owner=self)
        self._checks, self._answers = StepChecks(hosted.spec, may_write), Answers(hosted.spec)
        self._pace = Pace(longest_step(hosted.spec))
        self._inline_bytes = INLINE_ROWS * wire.FLOAT_BYTES * len(hosted.spec.inputs)
        self._started = False
        self._last_event, self._revisions = 0, False
        self._events: tuple[Event, ...] = ()  # as they last were
        self._refused: tuple[int, Refusal] | None = None  # the first row refused, which later ones must not overtake

    def close(self) -> None:
        if self._stream.owner is self:
            self._hosted.sequences.release(self._stream)

    def quick_reply(self, data: bytes) -> wire.Response | None:
        """The reply to a small step. None for any other frame, which has then changed nothing."""
        try:
            frame = self._read(data)
            if type(frame) is not wire.Step or len(frame.x) > self._inline_bytes:
                return None
            rows, behind = self._check(frame), self._hosted.behind(self._stream)
            return self._conclude(frame, rows, behind, self._answers.to(frame, self._hosted.learner.model.version))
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
            rows, behind = self._check(frame), self._hosted.behind(self._stream)
            answer = await asyncio.to_thread(self._answers.to, frame, self._hosted.learner.model.version)
            self._require_live()
            return self._conclude(frame, rows, behind, answer)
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
        self._started, self._revisions = True, hello.revisions
        self._last_event, self._events = hello.events, ()
        if hello.stream is not None and self._may_write:
            self._stream = hosted.sequences.use(hello.stream)
            self._stream.owner = self
        return wire.Welcome(
            **self._marks(None),
            identity=identity,
            spec=hosted.spec.to_mapping(),
            needs_time=hosted.spec.needs_time,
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

    def _check(self, step: wire.Step) -> int:
        rows = self._checks.rows(step)
        if step.y is not None and (step.seq or self._stream.accepted) + rows > wire.MAX_SEQ:
            raise InputError(f"the last row's number must be below {wire.MAX_SEQ}")
        if step.y is not None and step.t is not None and self._hosted.spec.needs_time:
            try:
                self._pace.check(np.frombuffer(step.t))
            except InputError:
                # Refused rows that come again may fail only now. They will not come a third time, so none waits.
                if self._refused is not None and (step.seq or 0) <= self._refused[0]:
                    self._refused = None
                raise
        return rows

    def _conclude(self, step: wire.Step, rows: int, behind: float, answer: wire.Answer | None) -> wire.Progress:
        """`behind` is that of the answer's version, without this step's own rows."""
        hosted, samples = self._hosted, self._hosted.samples
        refusal = None if step.y is None else self._accept(step, step.y, rows)
        if answer is None:
            return wire.Progress(**self._marks(refusal))
        stream = self._stream
        answer.accepted, answer.stored, answer.learnt = stream.accepted, stream.stored, stream.learnt
        answer.behind = behind + (hosted.samples - samples) * hosted.learner.period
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
        events, before = self._hosted.learner.model.events, self._events
        if events is before:
            return ()
        known, self._events = self._last_event, events
        self._last_event = max(known, events[-1].number if events else 0)
        # A client that has only just connected may have missed a revision of its last event.
        had = set(before or (event for event in events if event.number < known))
        return tuple(event for event in events if event.number > known or (self._revisions and event not in had))
