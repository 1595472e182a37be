"""A stream that outlives its connections: it pairs replies with requests, reconnects, and sends again.

Callers do their own reading and writing. A keeper thread does only what nobody is there for.
"""

import logging
import random
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Literal

import msgspec

from loftline import wire
from loftline.errors import LoftlineError
from loftline.results import Event
from loftline_client.address import Address
from loftline_client.channel import Channel
from loftline_client.errors import Backlog, Disconnected, ServiceError, refusal
from loftline_client.outbox import Chunk, Outbox

MAX_UNANSWERED = 64  # frames; beyond it rows are merged, so estimates stay fresh however fast they are sent
KEPT_EVENTS = 1000  # the newest, so that a link of any age holds little
TICK_SECONDS = 0.05  # of the keeper, and the pause before refused rows are sent again
HEARTBEAT_SECONDS = 0.5  # an idle link asks this often for acknowledgements and events
MAX_RECONNECT_SECONDS = 1.0  # between attempts, so that a service that is back is soon found
TURN_SECONDS = 0.002  # how often a thread that is not the reader looks for its reply
FINAL = (401, 403, 409, 410)  # statuses that connecting again would not cure

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(wire.Response).decode
_logger = logging.getLogger("loftline.client")


class Ticket(msgspec.Struct):
    """A request, which is `done` when it has a reply or its connection is lost."""

    time: float
    chunk: Chunk | None
    awaited: bool
    done: bool = False
    reply: wire.Response | None = None


class Session:
    """Any thread may call it. `welcome` and `marks` are messages from the service, to be read only."""

    def __init__(self, address: Address, name: str, hello: wire.Hello, capacity: int, timeout: float) -> None:
        self._address, self._name, self._hello = address, name, hello
        self._capacity, self._timeout = capacity, timeout
        channel, self.welcome = self._open()
        self._hello.identity = self.welcome.identity
        self.marks: wire.Progress = self.welcome
        self._outbox = Outbox(self.welcome.accepted)
        self._events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._newest: tuple[wire.Answer, float] | None = None  # and when it was asked for
        self._point: tuple[int, bytes, bytes | None] | None = None  # rows, x and t of the newest step
        self._trouble: Exception | None = None  # why samples are not getting through at present
        self._lost: ServiceError | None = None  # samples that were refused for good, with nobody waiting
        self._fatal: LoftlineError | None = None
        self._channel: Channel | None = channel
        self._lock, self._reading, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        self._tickets: deque[Ticket] = deque()
        self._carrying = 0  # tickets whose frames hold samples
        self._retry_at, self._asked_at = 0.0, time.monotonic()
        self._note(self.welcome)
        threading.Thread(target=self._keep, name=f"loftline link {name}", daemon=True).start()

    @property
    def connected(self) -> bool:
        return self._channel is not None

    @property
    def trouble(self) -> Exception | None:
        return self._fatal or self._trouble

    @property
    def sent(self) -> int:
        return self._outbox.numbered

    def step(self, rows: int, x: bytes, y: bytes | None, t: bytes | None) -> tuple[wire.Answer, float]:
        """The answer at these rows, and when it was asked for. A lost request is made again without its samples."""
        with self._lock:
            ticket = self._offer(rows, x, y, t, "all")
        deadline = time.monotonic() + self._timeout
        while (answer := self._wait(ticket, deadline)) is None:
            with self._lock:
                ticket = self._offer(rows, x, None, t, "all")
        if type(answer) is not wire.Answer or ticket is None:
            assert isinstance(answer, wire.Problem)
            raise refusal(answer.status, answer.detail)
        return answer, ticket.time

    def send(self, rows: int, x: bytes, y: bytes | None, t: bytes | None) -> None:
        """Take all of these rows or none, without waiting."""
        self._poll()
        with self._lock:  # throughout, or another thread could take the room between two frames
            if rows == 1:
                self._offer(1, x, y, t, "last")
                return
            self._require_room(0 if y is None else rows)
            for start in range(0, rows, wire.MAX_FRAME_ROWS):
                stop = min(start + wire.MAX_FRAME_ROWS, rows)
                part_x, part_y, part_t = (
                    block and block[len(block) // rows * start : len(block) // rows * stop] for block in (x, y, t)
                )
                self._offer(stop - start, part_x or b"", part_y, part_t, "last")

    def newest_answer(self) -> tuple[wire.Answer, float] | None:
        self._poll()
        return self._newest

    def events(self) -> tuple[Event, ...]:
        self._poll()
        with self._lock:
            return tuple(self._events)

    def flush(self, timeout: float | None) -> None:
        last = self._last_number()
        self._reach(last, last, timeout)
        if (ticket := self._ask_again()) is not None:
            with suppress(Disconnected):  # the samples are safe, and the older answer tells its age
                self._wait(ticket, time.monotonic() + (self._timeout if timeout is None else timeout))

    def keep_within(self, samples: int, timeout: float | None) -> None:
        if self._outbox.numbered - self.marks.learnt > samples:
            self._reach(0, self._last_number() - samples, timeout)

    def close(self, timeout: float | None) -> None:
        try:
            if not self._closed.is_set():
                self._reach(self._last_number(), 0, timeout)
        finally:
            self._closed.set()
            with self._lock:
                self._end(Disconnected("the link is closed"))

    def _last_number(self) -> int:
        with self._lock:
            return self._outbox.newest(self.marks.stored)

    def _reach(self, stored: int, learnt: int, timeout: float | None) -> None:
        """Wait for these marks, for as long as any mark keeps moving."""
        patience, seen, deadline = self._timeout if timeout is None else timeout, None, 0.0
        while True:
            if (lost := self._lost) is not None:
                self._lost = None
                raise lost
            marks = self.marks
            if marks.stored >= stored and marks.learnt >= learnt:
                return
            if (latest := (marks.accepted, marks.stored, marks.learnt)) != seen:
                seen, deadline = latest, time.monotonic() + patience
            elif self._outbox.unsent:
                time.sleep(TURN_SECONDS)  # refused rows wait before they go again
            if time.monotonic() > deadline:
                raise self._silence()
            reply = self._wait(self._sync(stored, learnt), deadline)
            if isinstance(reply, wire.Progress) and reply.refused and (reply.stored < stored or reply.learnt < learnt):
                raise refusal(reply.refused.status, reply.refused.detail)

    def _offer(
        self, rows: int, x: bytes, y: bytes | None, t: bytes | None, estimate: Literal["all", "last", "none"]
    ) -> Ticket | None:
        """Under the lock: keep the samples, if any, and send what can go now. A ticket for "all" is one to wait for."""
        outbox, awaited = self._outbox, estimate == "all"
        self._require_room(0 if y is None else rows)
        self._point = rows, x, t
        may_send = self._channel is not None and (awaited or len(self._tickets) < MAX_UNANSWERED)
        if y is not None:
            chunk = outbox.number(rows, x, y, t)
            if may_send and not outbox.unsent:
                outbox.sent.append(chunk)
                return self._ask(wire.Step(x, y, t, chunk.first, estimate), chunk, awaited)
            outbox.unsent.append(chunk)
        return self._ask(wire.Step(x, None, t, None, estimate), None, awaited) if may_send else None

    def _ask_again(self) -> Ticket | None:
        """Ask for an estimate at the newest row, if there is one and a connection."""
        with self._lock:
            if self._point is None:
                return None
            rows, x, t = self._point
            last = wire.Step(x[-len(x) // rows :], None, t and t[-wire.FLOAT_BYTES :], None, "last")
            return self._ask(last, None, True)

    def _require_room(self, rows: int) -> None:
        if self._fatal is not None:
            raise self._fatal.with_traceback(None)
        if self._outbox.rows + rows <= self._capacity:
            return
        if rows > self._capacity:
            raise Backlog(
                f"{rows:,} samples came in one call, and the buffer holds {self._capacity:,}: "
                "send fewer at a time, or connect with a larger buffer"
            )
        raise Backlog(
            f"{self._outbox.rows:,} samples are not yet stored, and the buffer holds {self._capacity:,}: "
            f"{self._trouble or 'send more slowly, or call flush'}"
        )

    def _sync(self, stored: int, learnt: int) -> Ticket | None:
        with self._lock:
            self._catch_up()
            reach = self._outbox.sent[-1].last if self._outbox.sent else self.marks.stored
            return self._ask(wire.Sync(min(stored, reach), min(learnt, reach)), None, True)

    def _poll(self) -> None:
        """Take in what has arrived, unless another thread is doing so."""
        if self._reading.acquire(blocking=False):
            try:
                self._pump()
            finally:
                self._reading.release()

    def _wait(self, ticket: Ticket | None, deadline: float) -> wire.Response | None:
        """The reply, or None if the request must be made again."""
        while ticket is None or not ticket.done:
            if self._fatal is not None:
                raise self._fatal.with_traceback(None)
            if time.monotonic() > deadline:
                raise self._silence()
            if ticket is None:
                time.sleep(TURN_SECONDS)
                if self._channel is not None:
                    return None
            elif self._reading.acquire(timeout=TURN_SECONDS):
                try:
                    if not ticket.done and (channel := self._channel) is not None:
                        channel.wait(TICK_SECONDS)
                        self._pump()
                finally:
                    self._reading.release()
        return ticket.reply

    def _silence(self) -> Disconnected:
        return Disconnected(
            f"no progress with {self._address.http} ({self._trouble or 'timed out'}). "
            f"{self._outbox.rows:,} samples are not yet stored; an open link keeps them and sends them again"
        )

    def _open(self) -> tuple[Channel, wire.Welcome]:
        channel, deadline = Channel(self._address, self._name, self._timeout), time.monotonic() + self._timeout
        try:
            channel.send(_encode(self._hello))
            while not (messages := channel.receive()):
                if time.monotonic() > deadline:
                    raise TimeoutError("the service did not answer")
                channel.wait(TICK_SECONDS)
            if isinstance(reply := _decode(messages[0]), wire.Problem):
                raise refusal(reply.status, reply.detail)
            if not isinstance(reply, wire.Welcome):
                raise ConnectionError("the service did not answer hello with welcome")
            return channel, reply
        except BaseException:
            channel.close()
            raise

    def _ask(self, request: wire.Request, chunk: Chunk | None, awaited: bool) -> Ticket | None:
        if self._channel is None:
            return None
        self._asked_at = time.monotonic()
        self._tickets.append(ticket := Ticket(self._asked_at, chunk, awaited))
        self._carrying += chunk is not None
        try:
            self._channel.send(_encode(request))
        except OSError as error:
            self._drop(error)
        return ticket

    def _pump(self) -> None:
        with self._lock:
            if self._channel is None:
                return
            try:
                for message in self._channel.receive():
                    if self._tickets:
                        self._settle(self._tickets.popleft(), _decode(message))
            except (OSError, msgspec.DecodeError) as error:
                self._drop(error)
            if self._outbox.unsent:
                self._catch_up()

    def _settle(self, ticket: Ticket, reply: wire.Response) -> None:
        self._carrying -= ticket.chunk is not None
        ticket.reply, ticket.done = reply, True
        if isinstance(reply, wire.Problem):
            error = refusal(reply.status, reply.detail)
            if reply.status in FINAL:
                self._end(error)
                return
            if ticket.chunk is not None:
                self._outbox.drop(ticket.chunk)
            if not ticket.awaited:
                _logger.error("the service refused a frame for %s: %s", self._name, error)
                if ticket.chunk is not None:
                    self._lost = error
            return
        self._note(reply)
        if type(reply) is wire.Answer:
            self._newest = reply, ticket.time
        if reply.refused is not None:
            self._report(refusal(reply.refused.status, reply.refused.detail))
            if ticket.chunk is not None:
                self._outbox.rewind(reply.accepted)
                self._retry_at = time.monotonic() + TICK_SECONDS
        elif ticket.chunk is not None or (type(reply) is wire.Progress and not self._outbox.unsent):
            self._trouble = None

    def _note(self, progress: wire.Progress) -> None:
        self._outbox.forget(progress.stored)
        self.marks = progress
        if progress.events:
            # A revision replaces its event.
            merged = {event.number: event for event in (*self._events, *progress.events)}
            self._events = deque(merged.values(), KEPT_EVENTS)
            self._hello.events = max(merged)

    def _catch_up(self) -> None:
        """Waiting rows go one frame at a time, so that a refusal wastes little."""
        if self._outbox.unsent and self._channel and not self._carrying and time.monotonic() >= self._retry_at:
            chunk = self._outbox.next_frame()
            self._ask(wire.Step(chunk.x, chunk.y, chunk.t, chunk.first, "none"), chunk, False)

    def _report(self, error: Exception) -> None:
        if self._trouble is None and getattr(error, "status", None) != 429:
            _logger.warning("samples for %s are being kept until the service takes them: %s", self._name, error)
        self._trouble = error

    def _drop(self, error: Exception) -> None:
        if self._channel is not None:
            self._channel.close()
            if self._fatal is None:
                self._report(error)
        self._channel, self._carrying = None, 0
        while self._tickets:
            self._tickets.popleft().done = True

    def _end(self, error: LoftlineError) -> None:
        self._fatal = self._fatal or error
        self._drop(error)

    def _keep(self) -> None:
        pause = TICK_SECONDS
        while not self._closed.wait(pause) and self._fatal is None:
            if self._channel is None:
                self._reconnect()
            # The spread keeps many links from coming back at the same instant.
            pause = TICK_SECONDS if self._channel else min(pause * random.uniform(1, 2), MAX_RECONNECT_SECONDS)
            self._poll()
            with self._lock:
                now = time.monotonic()
                if self._tickets and now - self._tickets[0].time > self._timeout:
                    self._drop(TimeoutError("the service stopped answering"))
                elif not self._tickets and now - self._asked_at > HEARTBEAT_SECONDS:
                    self._ask(wire.Sync(), None, False)

    def _reconnect(self) -> None:
        try:
            channel, welcome = self._open()
        except (OSError, ServiceError, msgspec.DecodeError) as error:
            with self._lock:
                self._trouble = error
                if isinstance(error, ServiceError) and error.status in FINAL:
                    self._end(error)
            return
        with self._lock:
            self._channel = channel
            if welcome.accepted < self.marks.stored:
                self._end(refusal(410, f"the model {self._name!r} no longer holds samples that it had stored"))
            elif welcome.accepted > self._outbox.numbered:
                self._end(refusal(409, f"another client is using the stream {self._hello.stream!r}"))
            elif self._fatal is not None:
                self._end(self._fatal)
            else:
                self._trouble = None
                self._outbox.rewind(welcome.accepted)
                self._note(welcome)
                self._catch_up()
