import atexit
import threading
import time
from pathlib import Path


class Exporter:
    def __init__(self):
        self.spans = []
        self.stopping = False
        self.changed = threading.Condition()
        self.thread = threading.Thread(target=self.export_spans, daemon=True)
        self.thread.start()
        atexit.register(self.stop_exporter)

    def export_spans(self):
        with open("spans.txt", "w") as file, self.changed:
            while not self.stopping:
                self.changed.wait(5)
                file.writelines(self.spans)
                self.spans.clear()

    def record(self, name):
        with self.changed:
            self.spans.append(f"{name}\n")

    def stop_exporter(self):
        with self.changed:
            self.stopping = True
            self.changed.notify()
            self.thread.join()


def refresh_sampling_rate():
    while True:
        Path("rate").write_text("1.0")
        time.sleep(3)


threading.Thread(target=refresh_sampling_rate, daemon=True).start()
exporter = Exporter()
for step in ["parse", "plan", "execute"]:
    time.sleep(0.1)
    exporter.record(step)
