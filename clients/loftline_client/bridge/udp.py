"""The loop between a simulator's packets and a link."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from loftline.errors import InputError
from loftline.results import Event
from loftline_client.bridge.listener import Listener, Sender
from loftline_client.bridge.packets import COMMANDS, Packets, Request
from loftline_client.errors import Backlog, Disconnected, ServiceError
from loftline_client.excitation import Excitation
from loftline_client.link import Link
from loftline_client.reply import Reply

Commander = Callable[[str], object]  # does "freeze", "resume" or "reset" to the link's model

SURE_VOTES = 20  # net packets in favour of the byte order, after which a sender is no longer checked


class UdpBridge(Listener):
    """Each good packet is one step of the link. Good or bad, it gets one reply, so that no lockstep simulator stalls.

    `counts` has the packets `answered` and those with each kind of trouble.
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
        commander: Commander | None = None,
        excitation: Excitation | None = None,
        report: Callable[[str], object] = print,
    ) -> None:
        if packets.commands and commander is None:
            raise InputError("packets with commands need a commander, which carries them out")
        if packets.excitation != (excitation is not None):
            raise InputError("packets with excitation and an Excitation go together: give both or neither")
        super().__init__(host, port, senders, report)
        self._packets, self._reply_port, self._keep_within = packets, reply_port, keep_within
        self._commander, self._commanded, self._done = commander, 0, 0
        self._size = len(packets.request) * packets.width
        self._voter, self._votes = ("", 0), 0
        self._last: Reply | None = None
        self._excitation = excitation
        self._events: Sequence[Event] = ()

    def run(self, link: Link) -> None:
        """Until `stop`."""
        with self._listening() as arrivals:
            for packet, sender, _ in filter(None, arrivals):
                # A reply that has come back, as when --reply-port is our own, would go round for ever.
                echo = len(packet) == len(self._packets.reply) * self._packets.width
                answer = self._answer(link, packet) if self._is_sound(packet, sender) else None
                if not echo:
                    self._reply(answer, packet, sender)

    def _overflow(self, packet: bytes, sender: Sender) -> None:
        super()._overflow(packet, sender)
        self._reply(None, packet, sender)

    def _reply(self, answer: bytes | None, packet: bytes, sender: Sender) -> None:
        answer = answer or self._packets.pack_held(packet, self._last, self._done, self._events)
        self._send(answer, (sender[0], self._reply_port or sender[1]))

    def _is_sound(self, packet: bytes, sender: Sender) -> bool:
        if len(packet) != self._size:
            needed = f"{len(self._packets.request)} floats of {self._packets.bits} bits make {self._size}"
            self._note("of the wrong size", f"one has {len(packet)} bytes, and {needed}")
            return False
        # Reversed bytes are often finite numbers, which the model would learn.
        if sender != self._voter:
            self._voter, self._votes = sender, 0
        if self._votes < SURE_VOTES:
            self._votes = max(self._votes + self._packets.order_vote(packet), -SURE_VOTES)
        if self._votes < 0:
            order = self._packets.byte_order
            self._note("in the wrong byte order", f"they make no sense as {order}-endian; see --byte-order")
        return self._votes >= 0

    def _answer(self, link: Link, packet: bytes) -> bytes | None:
        request = None
        try:
            request = self._packets.unpack(packet)
            if not link.connected:
                link.send(request.x, request.y, request.t)
                raise Disconnected
            if request.command != self._commanded:
                self._obey(link, request.command)
            answer = self._step(link, request)
            if self._keep_within is not None:
                link.keep_within(self._keep_within)
            self._note("answered")
            return answer
        except InputError as error:
            if error is link.trouble:  # not this packet's fault: the link has ended
                raise
            self._note("with bad values", str(error))
        except Backlog as error:
            self._note("dropped", str(error))
        except Disconnected:
            self._note("unanswered", "the service is away. Their samples are kept, and sent when it is back")
            return None
        if request is not None and link.connected:  # the inputs may be good, though the sample was not taken
            with suppress(InputError, Backlog, Disconnected):
                return self._step(link, request._replace(y=None))
        return None

    def _step(self, link: Link, request: Request) -> bytes:
        self._last = link.step(request.x, request.y, request.t)
        if self._packets.health or self._excitation:
            self._events = link.events
        signal = self._excitation.step(self._last, request.t, self._events) if self._excitation else ()
        return self._packets.pack(request.t, self._last, self._done, self._events, signal)

    def _obey(self, link: Link, command: int) -> None:
        """Only a change is obeyed, so a sender can hold a command until a reply shows it, and lose no packet."""
        try:
            if (verb := COMMANDS[command]) and self._commander:
                link.flush()  # the command comes by another connection, and must not overtake samples
                self._commander(verb)
            self._done = command
        except Disconnected:
            return  # the next packet tries again
        except ServiceError as error:
            self._note("with refused commands", str(error))
        self._commanded = command
