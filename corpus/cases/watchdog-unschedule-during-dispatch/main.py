import threading
import time
from pathlib import Path

from watchdog.events import FileSystemEventHandler
from watchdog.observers import Observer


class Index(FileSystemEventHandler):
    def __init__(self, observer):
        self.observer = observer
        self.guard = threading.Lock()
        self.watches = {}
        self.files = set()

    def add_folder(self, name):
        Path(name).mkdir()
        self.watches[name] = self.observer.schedule(self, name)

    def on_created(self, event):
        with self.guard:
            self.files.add(event.src_path)

    def drop_folder(self, name):
        with self.guard:
            Path(name, ".retired").touch()
            time.sleep(0.8)
            self.observer.unschedule(self.watches.pop(name))


observer = Observer()
index = Index(observer)
index.add_folder("photos")
index.add_folder("scans")
observer.start()
index.drop_folder("scans")
observer.stop()
observer.join()
