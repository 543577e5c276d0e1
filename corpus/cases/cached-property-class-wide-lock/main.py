import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor


class Folder:
    def __init__(self, *children):
        self.children = children
    @functools.cached_property

    def size(self):
        with ThreadPoolExecutor(2) as pool:
            return 1 + sum(pool.map(child_size, self.children))


def child_size(folder):
    return folder.size


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
print(Folder(Folder(), Folder()).size)
