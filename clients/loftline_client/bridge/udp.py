"""The loop between a UDP socket and a link."""

import ipaddress
import queue
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from loftline.errors import InputError
from loftline_client.bridge.packets import MOST_BYTES, Packets
from loftline_client.errors import Backlog, Disconnected
from loftline_client.link import Link

Sender = tuple[str, int]

MOST_WAITING = 100_000  # packets: 10 s at 10 kHz, which is as long as a link waits for a silent service
TICK_SECONDS = 0.1  # how soon an idle bridge notices `stop`
REPORT_SECONDS = 5.0  # between counts, while trouble goes on
SURE_VOTES = 20  # net packets in favour of the byte order, after which a sender is no longer checked


class UdpBridge:
    """Each good packet is one step of the link, and gets one reply at its sender's address.

    `counts` has the packets `answered` and those with each kind of trouble. `report` is told of each kind once, and
    then of the counts while trouble goes on. UDP has no tokens, so beyond loopback the senders must be listed.
    """

    def __init__(
        self,
        packets: Packets,
        host: str = "127.0.0.1",
        port: int = 8751,
        *,
        reply_port: int | None = None,
        senders: Sequence[str] = (),
        keep_within: int | None = None,
        report: Callable[[str], object] = print,
    ) -> None:
        try:
            listening = ipaddress.IPv4Address(host)
            self._senders = [ipaddress.IPv4Network(sender) for sender in senders]
        except ValueError as error:
            raise InputError(f"addresses must be IPv4, as in 127.0.0.1: {error}") from error
        if not (listening.is_loopback or senders):
            raise InputError(f"anyone who can reach {host} could feed the model: name the simulator with --allow")
        self.counts = Counter[str]()
        self._packets, self._reply_port, self._keep_within, self._report = packets, reply_port, keep_within, report
        self._size = len(packets.request) * packets.width
        self._waiting = queue.SimpleQueue[tuple[bytes, Sender] | None]()
        self._stopping, self._lock = False, threading.Lock()
        self._troubled, self._voter, self._votes = False, ("", 0), 0
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind((host, port))
        except OSError as error:
            self._socket.close()
            raise InputError(f"cannot listen on UDP {host}:{port}: {error.strerror}") from error
        self._socket.settimeout(TICK_SECONDS)
        self.address: Sender = self._socket.getsockname()

    def run(self, link: Link) -> None:
        """Until `stop`. A thread of its own empties the socket, or a slow reply would lose packets uncounted."""
        receiver = threading.Thread(target=self._receive, name="udp", daemon=True)
        receiver.start()
        try:
            while True:
                with suppress(queue.Empty):
                    if (waiting := self._waiting.get(timeout=TICK_SECONDS)) is None:  # timed, so that Ctrl-C works
                        return
                    self._answer(link, *waiting)
        finally:
            self.stop()
            receiver.join()

    def stop(self) -> None:
        """From any thread or a signal handler. Packets already received are still passed on."""
        self._stopping = True

    def close(self) -> None:
        self._socket.close()

    def summary(self) -> str:
        with self._lock:
            counts = {"answered": 0, **self.counts}
        return "Packets: " + ", ".join(f"{count:,} {kind}" for kind, count in counts.items())

    def _receive(self) -> None:
        reported = time.monotonic()
        try:
            while not self._stopping:
                # Windows reports here that an earlier reply found its port closed.
                with suppress(TimeoutError, ConnectionResetError):
                    self._admit(*self._socket.recvfrom(MOST_BYTES))
                if time.monotonic() - reported > REPORT_SECONDS:
                    reported, troubled, self._troubled = time.monotonic(), self._troubled, False
                    if troubled:
                        self._report(self.summary())
        finally:
            self._waiting.put(None)

    def _admit(self, packet: bytes, sender: Sender) -> None:
        if self._senders and not any(ipaddress.IPv4Address(sender[0]) in allowed for allowed in self._senders):
            self._note("from other senders", f"{sender[0]} is not among the allowed senders")
        elif len(packet) != self._size:
            needed = f"{len(self._packets.request)} floats of {self._packets.bits} bits make {self._size}"
            self._note("of the wrong size", f"one has {len(packet)} bytes, and {needed}")
        elif self._looks_reversed(packet, sender):
            self._note(
                "in the wrong byte order", f"they make no sense as {self._packets.byte_order}-endian; see --byte-order"
            )
        elif self._waiting.qsize() >= MOST_WAITING:
            self._note("dropped", "they come faster than the service answers")
        else:
            self._waiting.put((packet, sender))

    def _looks_reversed(self, packet: bytes, sender: Sender) -> bool:
        """Reversed bytes are often finite numbers, which the model would learn."""
        if sender != self._voter:
            self._voter, self._votes = sender, 0
        if self._votes < SURE_VOTES:
            self._votes = max(self._votes + self._packets.order_vote(packet), -SURE_VOTES)
        return self._votes < 0

    def _answer(self, link: Link, packet: bytes, sender: Sender) -> None:
        try:
            x, y, t = self._packets.unpack(packet)
            if not link.connected:
                link.send(x, y, t)
                raise Disconnected
            reply = link.step(x, y, t)
            if self._keep_within is not None:
                link.keep_within(self._keep_within)
        except InputError as error:
            if error is link.trouble:  # not this packet's fault: the link has ended
                raise
            return self._note("with bad values", str(error))
        except Backlog as error:
            return self._note("dropped", str(error))
        except Disconnected:
            return self._note("unanswered", "the service is away. Their samples are kept, and sent when it is back")
        try:
            self._socket.sendto(self._packets.pack(t, reply), (sender[0], self._reply_port or sender[1]))
        except OSError as error:
            return self._note("unanswered", f"cannot send to {sender[0]}: {error}")
        self._note("answered")

    def _note(self, kind: str, trouble: str | None = None) -> None:
        with self._lock:
            self.counts[kind] += 1
            first = self.counts[kind] == 1
        if trouble is not None:
            self._troubled = True
            if first:
                self._report(f"Packets {kind}: {trouble}")
