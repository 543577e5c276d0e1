import json
import selectors
import socket
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

loaders = ThreadPoolExecutor(2)


class Reactor:
    def __init__(self):
        self.wake, self.woken = socket.socketpair()
        self.selector = selectors.DefaultSelector()
        self.selector.register(self.woken, selectors.EVENT_READ)
        self.thread = threading.Thread(target=self.dispatch_events)
        self.thread.start()

    def dispatch_events(self):
        while True:
            for key, _ in self.selector.select():
                if key.fileobj is self.woken:
                    return
                key.data(key.fileobj)

    def stop(self):
        self.wake.send(b"x")
        self.thread.join()


class RoutingTest(unittest.TestCase):
    def setUp(self):
        self.reactor = Reactor()
        self.routes = json.loads(loaders.submit(Path("routes.json").read_text).result())

    def tearDown(self):
        self.reactor.stop()

    def test_default_route(self):
        self.assertIn("/", self.routes)


if __name__ == "__main__":
    unittest.main()
