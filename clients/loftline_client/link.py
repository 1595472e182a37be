"""A controller's link to one model."""

import atexit
import logging
import math
import os
import time
import uuid
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from loftline import wire
from loftline.errors import InputError
from loftline.results import Event
from loftline.spec import SpecSource, read_spec
from loftline_client.address import Address
from loftline_client.errors import Disconnected, NoEstimate, ServiceError, refusal, unreachable
from loftline_client.packing import Packer, pack_rows
from loftline_client.reply import Reply, last_row
from loftline_client.rest import Client
from loftline_client.session import TICK_SECONDS, Session

FAILING_CLOSE_SECONDS = 1.0  # the timeout of a close while an exception is on its way out


def connect(
    url: str,
    name: str,
    spec: SpecSource | None = None,
    token: str | None = None,
    stream: str | None = None,
    *,
    identity: str | None = None,
    buffer: int = 100_000,
    timeout: float = 10.0,
    start_timeout: float = 600.0,
    ca: str | os.PathLike[str] | None = None,
) -> "Link":
    """Open a link to the model `name`, creating it from `spec` if it is absent.

    `token` defaults to LOFTLINE_TOKEN, and `stream` to a new name. With `identity`, from an earlier link or a status,
    only that very model will do, and none is created. `buffer` is how many samples may await storing. `timeout`, in
    seconds, bounds every wait without progress, and `start_timeout` the wait for a server that says it is starting, as
    one that compiles its kernels does. `ca` is a PEM file of the authorities to trust.
    """
    address, began = Address(url, token, ca), time.monotonic()
    wanted = None if spec is None else read_spec(spec)
    if stream is not None and not (isinstance(stream, str) and len(stream) <= wire.MAX_STREAM_NAME):
        raise InputError(f"stream is {stream!r:.80}; it must be a name of at most {wire.MAX_STREAM_NAME} characters")
    hello = wire.Hello(uuid.uuid4().hex if stream is None else stream, identity, revisions=True)
    may_create, told = identity is None, False
    while True:
        try:
            link = Link(Session(address, name, hello, buffer, timeout))
            break
        except ServiceError as error:
            if error.status == 404 and wanted is not None and may_create:
                may_create = False
                with Client(url, token, ca=ca) as client:
                    client.create(name, wanted)
                continue
            starting = str(error) == wire.STARTING
            if error.status != 503 or time.monotonic() - began > (start_timeout if starting else timeout):
                raise
            if starting and not told:
                logging.getLogger("loftline.client").warning("waiting for %s: %s", address.http, error)
                told = True
            time.sleep(TICK_SECONDS)
        except OSError as error:
            raise unreachable(address.http, error) from error
    if wanted is not None and link.spec != wanted:
        link.close()
        raise refusal(409, wire.OTHER_SPEC.format(name))
    return link


class Link:
    """Made by `connect`. It keeps each sample until the service has stored it, and reconnects by itself.

    Any thread may call it. Bad input raises a ValueError at once, and changes nothing.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self.spec = read_spec(session.welcome.spec)
        self.identity = session.welcome.identity
        self._inputs, self._outputs = self.spec.input_names, self.spec.output_names
        self._shape = len(self._outputs), len(self._inputs)
        self._most_rows = min(wire.MAX_FRAME_ROWS, wire.MAX_FRAME_DERIVATIVES // math.prod(self._shape))
        self._low, self._high = np.array([(entry.low, entry.high) for entry in self.spec.inputs]).T.copy()
        self._packer = Packer(self.spec, session.welcome)
        atexit.register(self.close)

    def step(self, x: ArrayLike, y: ArrayLike | None = None, t: ArrayLike | None = None) -> Reply:
        """One round trip: queue `y`, if given, and estimate at `x`. The reply may predate `y`."""
        lead, rows, packed_x, packed_y, packed_t = self._packer.samples(x, y, t)
        if not 0 < rows <= self._most_rows:
            raise InputError(f"step takes 1 to {self._most_rows:,} rows, not {rows:,}; send takes more")
        answer, asked = self._session.step(rows, packed_x, packed_y, packed_t)
        return Reply(answer, lead + self._shape, asked)

    def send(self, x: ArrayLike, y: ArrayLike | None = None, t: ArrayLike | None = None) -> None:
        """Queue rows, and ask for an estimate at the last for `latest`. Never blocks; raises Backlog when full."""
        self._session.send(*self._packer.samples(x, y, t)[1:])

    def latest(self, x: ArrayLike) -> Reply:
        """The last reply's affine model at `x`, with its `age`. Never blocks, and goes on while the link is cut off.

        `x` is taken as given: for a lagged input it is the actuator's position.
        """
        lead, rows, packed = pack_rows(x, "x", self._inputs)
        if (newest := self._session.newest_answer()) is None:
            raise NoEstimate("no reply has come yet: call step, or send and then flush, before latest")
        reply = Reply(last_row(newest[0], len(self._inputs), rows), lead + self._shape, newest[1])
        points = np.ndarray((*lead, len(self._inputs)), np.float64, bytearray(packed))
        reply.value += (reply.jacobian @ (points - reply.x)[..., None])[..., 0]
        reply.x, reply.inside = points, ((points >= self._low) & (points <= self._high)).all(-1)
        return reply

    def flush(self, timeout: float | None = None) -> None:
        """Wait until every sample sent is on disk and in a published version, and `latest` answers from that."""
        self._session.flush(timeout)

    def keep_within(self, samples: int, timeout: float | None = None) -> None:
        """Wait until at most so many of the samples sent are not yet learnt. Costs nothing when that holds already.

        A simulator that runs flat out calls this each step, so that its model is as fresh as it would be in real time.
        """
        self._session.keep_within(samples, timeout)

    @property
    def events(self) -> tuple[Event, ...]:
        """The changes that the model has detected, as of the last reply."""
        return self._session.events()

    @property
    def connected(self) -> bool:
        return self._session.connected

    @property
    def trouble(self) -> Exception | None:
        """Why samples are not getting through at present, if they are not."""
        return self._session.trouble

    @property
    def sent(self) -> int:
        """The sequence number of the last sample taken. A new stream's first sample is 1."""
        return self._session.sent

    @property
    def stored(self) -> int:
        """The sequence number up to which the service has said that samples are on disk."""
        return self._session.marks.stored

    @property
    def learnt(self) -> int:
        """The sequence number up to which the service has said that samples are in a published version."""
        return self._session.marks.learnt

    def close(self, timeout: float | None = None) -> None:
        """Wait until every sample sent is on disk, and disconnect. Raises if some could not be stored."""
        atexit.unregister(self.close)
        self._session.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close(None if error is None else FAILING_CLOSE_SECONDS)
        except (Disconnected, ServiceError) as second:
            if error is None:
                raise
            error.add_note(f"Closing the link also failed: {second}")
