import threading
import time
from concurrent.futures import ThreadPoolExecutor


class Client:
    def __init__(self):
        self._lock = threading.Lock()
        self._token = None

    def token(self):
        with self._lock:
            if self._token is None:
                self._token = self.refresh()
            return self._token

    def refresh(self):
        time.sleep(0.2)
        return self.call("/session")["path"]

    def call(self, path):
        return {"path": path, "signed": bool(self.token())}


def expire_cache(stop):
    while not stop.wait(5):
        pass


def main():
    client, stop = Client(), threading.Event()
    threading.Thread(target=expire_cache, args=(stop,), daemon=True).start()
    with ThreadPoolExecutor(40) as pool:
        replies = list(pool.map(client.call, [f"/items/{n}" for n in range(120)]))
    stop.set()
    print(len(replies))


main()
