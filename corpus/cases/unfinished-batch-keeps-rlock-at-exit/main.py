import atexit
import json
import queue
import threading
from pathlib import Path


class Store:
    def __init__(self):
        self.lock = threading.RLock()
        self.values = {}

    def begin(self):
        self.lock.acquire()

    def commit(self):
        self.lock.release()

    def save(self):
        with self.lock:
            Path("store.json").write_text(json.dumps(self.values))


def add_entry(store, key, value):
    store.begin()
    if key in store.values:
        return
    store.values[key] = value
    store.commit()


def import_entries(store, entries, notices):
    store.begin()
    for key, value in entries:
        add_entry(store, key, value)
    store.commit()
    notices.put("import done")


def print_notices(notices):
    while True:
        print(notices.get())


store, notices = Store(), queue.Queue()
atexit.register(store.save)
threading.Thread(target=print_notices, args=(notices,), daemon=True).start()
importer = threading.Thread(target=import_entries, args=(store, [("a", 1), ("b", 2), ("a", 3)], notices))
importer.start()
importer.join()
