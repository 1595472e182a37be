import gc
import weakref

from loftline_client import Client
from tests.serving import SPEC, eventually, samples, threaded_server


def test_a_deleted_model_is_freed_without_waiting_for_the_collector(tmp_path):
    with threaded_server(tmp_path) as server, Client(server.url) as client:
        for name in ("deleted", "other"):
            client.create(name, SPEC)
        client.learn("deleted", *samples(100), wait=True)
        model = weakref.ref(server.registry.get("deleted").learner.model)
        gc.disable()
        try:
            client.delete("deleted")
            client.learn("other", *samples(100), wait=True)  # a worker holds on to its last turn
            eventually(lambda: model() is None)
        finally:
            gc.enable()
