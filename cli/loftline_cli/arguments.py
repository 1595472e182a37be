"""Checks on the arguments that several commands share."""

import os
from pathlib import Path

from loftline.errors import InputError


def pairs(flag: str, items: list[str] | None, name_may_hold_equals: bool = False) -> dict[str, str]:
    """A repeated option's NAME=VALUE items. Any further `=` belongs to the value, unless it is said otherwise."""
    table: dict[str, str] = {}
    for item in items or ():
        name, _, value = map(str.strip, item.rpartition("=") if name_may_hold_equals else item.partition("="))
        if not (name and value) or name in table:
            raise InputError(f"{flag} {item}: write {flag} NAME=VALUE, once for each name")
        table[name] = value
    return table


def can_write(path: Path) -> bool:
    return path.parent.is_dir() and os.access(path.parent, os.W_OK) and not path.is_dir()


def check_destination(path: Path, *sources: Path) -> None:
    """Refuse, before any long work, a file that cannot be written or that would replace one being read."""
    if not can_write(path):
        raise InputError(f"cannot write {path}: give a file's name, in a folder that exists and is writable")
    for source in sources:
        if path.resolve() == source.resolve():
            raise InputError(f"{path} is also used for something else here; give the output another name")
