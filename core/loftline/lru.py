"""A bounded dictionary of what is kept for each named stream."""

from abc import ABC, abstractmethod
from typing import TypeVar

Value = TypeVar("Value")


class LruDict(dict[str, Value], ABC):
    """In order of last use. Past `most` entries, the least recently used is forgotten."""

    def __init__(self, most: int) -> None:
        self._most, self.forgotten = most, 0

    @abstractmethod
    def _new(self, name: str) -> Value: ...

    def use(self, name: str) -> Value:
        value = self[name] = self.pop(name) if name in self else self._new(name)
        if len(self) > self._most:
            del self[next(iter(self))]
            self.forgotten += 1
        return value
