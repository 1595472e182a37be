"""The exception tree."""

from collections.abc import Iterator
from contextlib import contextmanager


class LoftlineError(Exception):
    """Base of every error that Loftline raises on purpose."""


class InputError(LoftlineError, ValueError):
    """An argument was refused, and nothing was changed."""


class SpecError(InputError):
    """A model spec was refused."""


class ModelFileError(InputError):
    """A file is not a whole Loftline model that this release can read."""


class NewerFormatError(ModelFileError):
    """A file was written by a later release. It is not damaged."""


class MissingExtraError(LoftlineError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def about(place: object) -> Iterator[None]:
    """Start the message of any refusal raised inside with this table, entry or file."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from error.__cause__


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. Run: pip install 'loftline[{extra}]', "
            f"or in Loftline's source folder: pip install '.[{extra}]'"
        ) from error
