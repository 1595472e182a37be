"""What to say when a format's library gives up on a file."""

from collections.abc import Iterator
from contextlib import contextmanager

from loftline.errors import LoftlineError
from loftline.logs.channels import LogError


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    """These libraries raise anything from KeyError to a bare Exception on a damaged file."""
    try:
        yield
    except (LoftlineError, MemoryError):
        raise
    except Exception as error:
        raise LogError(f"cannot read it as {kind}: {str(error) or type(error).__name__}") from error
