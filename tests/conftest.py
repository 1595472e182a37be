"""One real server for the whole session. Tests share it, each under a model name of its own."""

import uuid
from contextlib import suppress

import pytest

from loftline_client import Client, Rejected
from loftline_service.launch import local_service


@pytest.fixture(scope="session")
def service():
    """The URL of a server with no token, in its own process."""
    with local_service() as url:
        yield url


@pytest.fixture(scope="session")
def client(service):
    with Client(service) as client:
        yield client


@pytest.fixture
def name(client):
    """An unused model name. The model, if the test makes it, is deleted afterwards."""
    chosen = f"test-{uuid.uuid4().hex[:12]}"
    yield chosen
    with suppress(Rejected):
        client.delete(chosen)
