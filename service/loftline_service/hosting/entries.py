"""What waits in a model's queue."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from loftline_service.storage.records import Record


@dataclass(slots=True, eq=False)
class Stream:
    """One sender's highest sequence numbers. The event loop writes all but `learnt`, which is the worker's."""

    name: str
    accepted: int = 0
    stored: int = 0
    learnt: int = 0
    numbered: bool = True  # False for a nameless connection: nothing can be sent again, so nothing is remembered
    owner: object = None  # the connection that may number its rows
    open: "Entry | None" = None  # still taking rows


@dataclass(slots=True, eq=False)
class Entry:
    """A record to store and apply, or a job that needs the model to itself.

    Streamed rows are learnt without waiting for the disk. Any other change is `held` until it is stored,
    and made `void` if that fails, so that a refused request has changed nothing.
    """

    record: Record | None = None
    job: Callable[[], None] | None = None
    stream: Stream | None = None
    before: int = 0  # the stream's mark before these rows
    last: int = 0  # and after them
    held: bool = False
    void: bool = False
    stored: "asyncio.Future[Exception | None] | None" = None
    applied: "asyncio.Future[Exception | None] | None" = None
    arrived: float = field(default_factory=time.monotonic)
    done_rows: int = 0


def settle(future: "asyncio.Future[Exception | None] | None", error: Exception | None = None) -> None:
    """The error is a result, not an exception, because often nobody waits for it."""
    if future is not None and not future.done():
        future.set_result(error)


async def outcome(future: "asyncio.Future[Exception | None] | None") -> None:
    if future is not None and (error := await asyncio.shield(future)) is not None:
        raise error
