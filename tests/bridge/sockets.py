"""The far end of a bridge, and a bridge on a thread of the test's own process."""

import socket
import threading
from contextlib import contextmanager

from tests.serving import PATIENCE


def udp():
    bound = socket.socket(type=socket.SOCK_DGRAM)
    bound.bind(("127.0.0.1", 0))
    bound.settimeout(PATIENCE)
    return bound


@contextmanager
def on_a_thread(bridge, link):
    thread = threading.Thread(target=bridge.run, args=[link])
    thread.start()
    try:
        yield
    finally:
        bridge.stop()
        thread.join()
