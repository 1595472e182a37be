"""What both bridges do with their UDP socket: admit senders, queue packets, and count what becomes of them."""

import ipaddress
import queue
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from loftline.errors import InputError

Sender = tuple[str, int]

MOST_BYTES = 65507  # in one UDP datagram
MOST_WAITING = 100_000  # packets: 10 s at 10 kHz, which is as long as a link waits for a silent service
TICK_SECONDS = 0.1  # how soon an idle bridge notices `stop`
REPORT_SECONDS = 5.0  # between counts, while trouble goes on
SOCKET_BYTES = 4 << 20  # asked for, to hold a burst while another thread has the GIL


class Arrival(NamedTuple):
    packet: bytes
    sender: Sender
    time: float  # s, on the monotonic clock


class Listener:
    """`report` is told of each kind of trouble once, and then of the `counts` while trouble goes on.

    UDP has no tokens, so beyond loopback the senders must be listed.
    """

    COUNTED = "Packets"
    SUCCESS = "answered"

    def __init__(self, host: str, port: int, senders: Sequence[str], report: Callable[[str], object]) -> None:
        try:
            listening = ipaddress.IPv4Address(host)
            self._senders = [ipaddress.IPv4Network(sender) for sender in senders]
        except ValueError as error:
            raise InputError(f"addresses must be IPv4, as in 127.0.0.1: {error}") from error
        if not (listening.is_loopback or senders):
            raise InputError(f"anyone who can reach {host} could feed the model: name the sender with --allow")
        self.counts, self._report = Counter[str](), report
        self._waiting = queue.SimpleQueue[Arrival | None]()
        self._stopping, self._troubled, self._lock = False, False, threading.Lock()
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind((host, port))
        except OSError as error:
            self._socket.close()
            raise InputError(f"cannot listen on UDP {host}:{port}: {error.strerror}") from error
        with suppress(OSError):  # some systems refuse more than their limit, where Linux gives its limit
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SOCKET_BYTES)
        self._socket.settimeout(TICK_SECONDS)
        self.address: Sender = self._socket.getsockname()

    def stop(self) -> None:
        """From any thread or a signal handler. Packets already received are still passed on."""
        self._stopping = True

    def close(self) -> None:
        self._socket.close()

    def summary(self) -> str:
        with self._lock:
            counts = {self.SUCCESS: 0, **self.counts}
        return f"{self.COUNTED}: " + ", ".join(f"{count:,} {kind}" for kind, count in counts.items())

    @contextmanager
    def _listening(self) -> Iterator[Iterator[Arrival | None]]:
        """Yields each packet until `stop`, and None for each tick without one.

        A thread of its own empties the socket, or a slow service would lose packets uncounted.
        """
        receiver = threading.Thread(target=self._receive, name="udp", daemon=True)
        receiver.start()
        try:
            yield self._arrivals()
        finally:
            self.stop()
            receiver.join()

    def _arrivals(self) -> Iterator[Arrival | None]:
        while True:
            try:
                if (arrival := self._waiting.get(timeout=TICK_SECONDS)) is None:  # timed, so that Ctrl-C works
                    return
            except queue.Empty:
                arrival = None
            yield arrival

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
        elif self._waiting.qsize() >= MOST_WAITING:
            self._overflow(packet, sender)
        else:
            self._waiting.put(Arrival(packet, sender, time.monotonic()))

    def _overflow(self, packet: bytes, sender: Sender) -> None:
        self._note("dropped", "they come faster than the service takes them")

    def _send(self, packet: bytes, to: Sender) -> None:
        try:
            self._socket.sendto(packet, to)
        except OSError as error:
            self._note("not sent", f"cannot send to {to[0]}: {error}")

    def _note(self, kind: str, trouble: str | None = None, count: int = 1) -> None:
        with self._lock:
            first = kind not in self.counts
            self.counts[kind] += count
        if trouble is not None:
            self._troubled = True
            if first:
                self._report(f"{self.COUNTED} {kind}: {trouble}")
