import multiprocessing
import signal
import threading
import time

stopping = threading.Event()


def serve_thumbnails(link):
    while True:
        link.send(link.recv() // 8)


signal.signal(signal.SIGTERM, lambda *_: stopping.set())
near, far = multiprocessing.Pipe()
multiprocessing.Process(target=serve_thumbnails, args=(far,), daemon=True).start()


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
for width in (640, 800):
    if not stopping.is_set():
        near.send(width)
        print(near.recv())
