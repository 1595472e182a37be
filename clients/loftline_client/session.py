"""A stream that outlives its connections: it pairs replies with requests, reconnects, and sends again.

Callers do their own reading and writing. A keeper thread does only what nobody is there for.
"""

import logging
import random
import threading
import time
from collections import deque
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
KEPT_EVENTS = 1000
TICK_SECONDS = 0.05  # of the keeper, and the pause before refused rows are sent again
HEARTBEAT_SECONDS = 0.5  # an idle link asks this often for acknowledgements and events
MAX_RECONNECT_SECONDS = 1.0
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
    def __init__(self, address: Address, name: str, hello: wire.Hello, capacity: int, timeout: float) -> None:
        self._address, self._name, self._hello, self._capacity, self.timeout = address, name, hello, capacity, timeout
        channel, self.welcome = self._open()
        self._hello.identity = self.welcome.identity
        self.marks: wire.Progress = self.welcome
        self.outbox = Outbox(self.welcome.accepted)
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self.newest: tuple[wire.Answer, float] | None = None  # and when it was asked for
        self._point: tuple[int, bytes, bytes | None] | None = None  # rows, x and t of the newest step
        self.trouble: Exception | None = None  # why samples are not getting through at present
        self.lost: ServiceError | None = None  # samples that were refused for good, with nobody waiting
        self.fatal: LoftlineError | None = None
        self.channel: Channel | None = channel
        self.lock, self._reading, self.closed = threading.Lock(), threading.Lock(), threading.Event()
        self._tickets: deque[Ticket] = deque()
        self._carrying, self._retry_at, self._asked_at = 0, 0.0, time.monotonic()
        self._note(self.welcome)
        threading.Thread(target=self._keep, name=f"loftline link {name}", daemon=True).start()

    def step(
        self, rows: int, x: bytes, y: bytes | None, t: bytes | None, estimate: Literal["all", "last", "none"]
    ) -> Ticket | None:
        """Keep the samples, if any, and send what can be sent now. A ticket for "all" is one to wait for."""
        with self.lock:
            outbox, awaited = self.outbox, estimate == "all"
            self.require_room(0 if y is None else rows)
            self._point = rows, x, t
            may_send = self.channel is not None and (awaited or len(self._tickets) < MAX_UNANSWERED)
            if y is not None:
                chunk = outbox.number(rows, x, y, t)
                if may_send and not outbox.unsent:
                    outbox.sent.append(chunk)
                    return self._ask(wire.Step(x, y, t, chunk.first, estimate), chunk, awaited)
                outbox.unsent.append(chunk)
            return self._ask(wire.Step(x, None, t, None, estimate), None, awaited) if may_send else None

    def ask_again(self) -> Ticket | None:
        """Ask for an estimate at the newest row, if there is one and a connection."""
        with self.lock:
            if self._point is None:
                return None
            rows, x, t = self._point
            last = wire.Step(x[-len(x) // rows :], None, t and t[-wire.FLOAT_BYTES :], None, "last")
            return self._ask(last, None, True)

    def require_room(self, rows: int) -> None:
        if self.fatal is not None:
            raise self.fatal.with_traceback(None)
        if self.outbox.rows + rows > self._capacity:
            raise Backlog(
                f"{self.outbox.rows:,} samples are not yet stored, and the buffer holds {self._capacity:,}: "
                f"{self.trouble or 'send more slowly, or call flush'}"
            )

    def sync(self, stored: int, learnt: int) -> Ticket | None:
        with self.lock:
            self._catch_up()
            reach = self.outbox.sent[-1].last if self.outbox.sent else self.marks.stored
            return self._ask(wire.Sync(min(stored, reach), min(learnt, reach)), None, True)

    def poll(self) -> None:
        """Take in what has arrived, unless another thread is doing so."""
        if self._reading.acquire(blocking=False):
            try:
                self._pump()
            finally:
                self._reading.release()

    def wait(self, ticket: Ticket | None, deadline: float) -> wire.Response | None:
        """The reply, or None if the request must be made again."""
        while ticket is None or not ticket.done:
            if self.fatal is not None:
                raise self.fatal.with_traceback(None)
            if time.monotonic() > deadline:
                raise self.silence()
            if ticket is None:
                time.sleep(TURN_SECONDS)
                if self.channel is not None:
                    return None
            elif self._reading.acquire(timeout=TURN_SECONDS):
                try:
                    if not ticket.done and (channel := self.channel) is not None:
                        channel.wait(TICK_SECONDS)
                        self._pump()
                finally:
                    self._reading.release()
        return ticket.reply

    def silence(self) -> Disconnected:
        return Disconnected(
            f"no progress with {self._address.http} ({self.trouble or 'timed out'}). "
            f"{self.outbox.rows:,} samples are not yet stored; an open link keeps them and sends them again"
        )

    def close(self) -> None:
        self.closed.set()
        with self.lock:
            self._end(Disconnected("the link is closed"))

    def _open(self) -> tuple[Channel, wire.Welcome]:
        channel, deadline = Channel(self._address, self._name, self.timeout), time.monotonic() + self.timeout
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
        if self.channel is None:
            return None
        self._asked_at = time.monotonic()
        self._tickets.append(ticket := Ticket(self._asked_at, chunk, awaited))
        self._carrying += chunk is not None
        try:
            self.channel.send(_encode(request))
        except OSError as error:
            self._drop(error)
        return ticket

    def _pump(self) -> None:
        with self.lock:
            if self.channel is None:
                return
            try:
                for message in self.channel.receive():
                    if self._tickets:
                        self._settle(self._tickets.popleft(), _decode(message))
            except (OSError, msgspec.DecodeError) as error:
                self._drop(error)
            if self.outbox.unsent:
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
                self.outbox.drop(ticket.chunk)
            if not ticket.awaited:
                _logger.error("the service refused a frame for %s: %s", self._name, error)
                self.lost = error if ticket.chunk is not None else self.lost
            return
        self._note(reply)
        if type(reply) is wire.Answer:
            self.newest = reply, ticket.time
        if reply.refused is not None:
            self._report(refusal(reply.refused.status, reply.refused.detail))
            if ticket.chunk is not None:
                self.outbox.rewind(reply.accepted)
                self._retry_at = time.monotonic() + TICK_SECONDS
        elif ticket.chunk is not None or (type(reply) is wire.Progress and not self.outbox.unsent):
            self.trouble = None

    def _note(self, progress: wire.Progress) -> None:
        self.outbox.forget(progress.stored)
        self.marks = progress
        if progress.events:
            merged = {
                event.number: event for event in (*self.events, *progress.events)
            }  # a revision replaces its event
            self.events = deque(merged.values(), KEPT_EVENTS)
            self._hello.events = max(merged)

    def _catch_up(self) -> None:
        """Waiting rows go one frame at a time, so that a refusal wastes little."""
        if self.outbox.unsent and self.channel and not self._carrying and time.monotonic() >= self._retry_at:
            chunk = self.outbox.next_frame()
            self._ask(wire.Step(chunk.x, chunk.y, chunk.t, chunk.first, "none"), chunk, False)

    def _report(self, error: Exception) -> None:
        if self.trouble is None and getattr(error, "status", None) != 429:
            _logger.warning("samples for %s are being kept until the service takes them: %s", self._name, error)
        self.trouble = error

    def _drop(self, error: Exception) -> None:
        if self.channel is not None:
            self.channel.close()
            if self.fatal is None:
                self._report(error)
        self.channel, self._carrying = None, 0
        while self._tickets:
            self._tickets.popleft().done = True

    def _end(self, error: LoftlineError) -> None:
        self.fatal = self.fatal or error
        self._drop(error)

    def _keep(self) -> None:
        pause = TICK_SECONDS
        while not self.closed.wait(pause) and self.fatal is None:
            if self.channel is None:
                self._reconnect()
            # The spread keeps many links from coming back at the same instant.
            pause = TICK_SECONDS if self.channel else min(pause * random.uniform(1, 2), MAX_RECONNECT_SECONDS)
            self.poll()
            with self.lock:
                now = time.monotonic()
                if self._tickets and now - self._tickets[0].time > self.timeout:
                    self._drop(TimeoutError("the service stopped answering"))
                elif not self._tickets and now - self._asked_at > HEARTBEAT_SECONDS:
                    self._ask(wire.Sync(), None, False)

    def _reconnect(self) -> None:
        try:
            channel, welcome = self._open()
        except (OSError, ServiceError, msgspec.DecodeError) as error:
            with self.lock:
                self.trouble = error
                if isinstance(error, ServiceError) and error.status in FINAL:
                    self._end(error)
            return
        with self.lock:
            self.channel = channel
            if welcome.accepted < self.marks.stored:
                self._end(refusal(410, f"the model {self._name!r} no longer holds samples that it had stored"))
            elif welcome.accepted > self.outbox.numbered:
                self._end(refusal(409, f"another client is using the stream {self._hello.stream!r}"))
            elif self.fatal is not None:
                self._end(self.fatal)
            else:
                self.trouble = None
                self.outbox.rewind(welcome.accepted)
                self._note(welcome)
                self._catch_up()
