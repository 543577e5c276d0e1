import atexit
import socket
import threading
import time
from pathlib import Path


class Collector:
    def __init__(self):
        self.samples = []
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.thread = threading.Thread(target=self.receive_samples, daemon=True)
        self.thread.start()
        atexit.register(self.close)

    def receive_samples(self):
        while True:
            try:
                sample, _ = self.socket.recvfrom(512)
            except OSError:
                return
            self.samples.append(sample)

    def close(self):
        self.socket.close()
        self.thread.join()


def touch_heartbeat():
    while True:
        Path("heartbeat").touch()
        time.sleep(2)


threading.Thread(target=touch_heartbeat, daemon=True).start()
collector = Collector()
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
    for n in range(3):
        client.sendto(b"requests:%d|c" % n, collector.socket.getsockname())
time.sleep(0.5)
print(len(collector.samples), "samples")
