import threading
import time
from contextlib import contextmanager


class ReadWriteLock:
    def __init__(self):
        self.changed = threading.Condition()
        self.readers = self.writers = 0

    @contextmanager
    def reading(self):
        with self.changed:
            self.changed.wait_for(lambda: not self.writers)
            self.readers += 1
        yield
        with self.changed:
            self.readers -= 1
            self.changed.notify_all()

    @contextmanager
    def writing(self):
        with self.changed:
            self.writers += 1
            self.changed.wait_for(lambda: not self.readers)
            yield
            self.writers -= 1
            self.changed.notify_all()


def lookup(name):
    with guard.reading():
        return templates[name]


def render_page(started):
    with guard.reading():
        started.set()
        time.sleep(0.5)
        print(templates["page"].format(footer=lookup("footer")))


def reload_templates(started):
    started.wait()
    with guard.writing():
        templates["footer"] = "new footer"


guard, started = ReadWriteLock(), threading.Event()
templates = {"page": "body {footer}", "footer": "old footer"}
threads = [threading.Thread(target=target, args=(started,)) for target in (render_page, reload_templates)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
