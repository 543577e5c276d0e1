import os
import threading
import time
from pathlib import Path


class Settings:
    def __init__(self):
        self._lock = threading.Lock()
        self._values = {"snapshot": "dump.txt"}
        self.reloading = threading.Event()

    def keep_fresh(self):
        while True:
            with self._lock:
                self.reloading.set()
                time.sleep(0.5)
                self._values = dict(self._values)
            time.sleep(30)

    def __getitem__(self, key):
        with self._lock:
            return self._values[key]


def write_snapshot(settings, data):
    Path(settings["snapshot"]).write_text(repr(data))


def save_in_background(settings, data):
    if (pid := os.fork()) == 0:
        write_snapshot(settings, data)
        os._exit(0)
    return pid


settings = Settings()
threading.Thread(target=settings.keep_fresh, daemon=True).start()
settings.reloading.wait()
os.waitpid(save_in_background(settings, {"visits": 41}), 0)
print("saved to", settings["snapshot"])
