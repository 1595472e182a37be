"""Loftline as a flight's source of estimates."""

from loftline.arrays import Floats
from loftline.results import Event, Health
from loftline_client import Client, Link, Reply


class Served:
    """The model `name` in a service: estimates come by its link, and timing from its status."""

    def __init__(self, link: Link, client: Client, name: str) -> None:
        self.link, self._client, self._name = link, client, name

    @property
    def events(self) -> tuple[Event, ...]:
        return self.link.events

    def step(self, x: Floats, y: Floats, t: float) -> Reply:
        return self.link.step(x, y, t)

    def health(self) -> Health | None:
        return self._client.status(self._name).health
