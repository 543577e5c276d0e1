import queue
import threading
import time


class Renderer:
    def __init__(self):
        self.changed = threading.Condition()
        self.fonts = None
        self.pages = queue.Queue()
        threading.Thread(target=self.load_fonts).start()

    def load_fonts(self):
        with self.changed:
            self.fonts = ["serif", "mono"]
            self.changed.notify_all()

    def wait_until_ready(self):
        with self.changed:
            self.changed.wait()


def read_templates():
    time.sleep(0.4)
    return ["cover", "index"]


renderer = Renderer()
templates = read_templates()
renderer.wait_until_ready()
for template in templates:
    renderer.pages.put((template, renderer.fonts[0]))
