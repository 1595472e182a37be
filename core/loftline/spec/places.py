"""Says where a refused value came from."""

from collections.abc import Iterator
from contextlib import contextmanager

from loftline.errors import InputError


@contextmanager
def about(place: object) -> Iterator[None]:
    """Start the message of any refusal raised inside with this table, entry or file."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from error.__cause__
