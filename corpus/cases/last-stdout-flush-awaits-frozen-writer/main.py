import queue
import sys
import threading
import time


class StampedOutput:
    closed = False

    def __init__(self, path):
        self.file = open(path, "w")
        self.pending = queue.SimpleQueue()
        threading.Thread(target=self.stamp_lines, daemon=True).start()

    def stamp_lines(self):
        while True:
            item = self.pending.get()
            if isinstance(item, threading.Event):
                self.file.flush()
                item.set()
            elif item.strip():
                self.file.write(f"{time.time():.3f} {item}\n")

    def write(self, text):
        self.pending.put(text)
        return len(text)

    def flush(self):
        flushed = threading.Event()
        self.pending.put(flushed)
        flushed.wait()


sys.stdout = StampedOutput("console.log")
for table in ["users", "orders", "invoices"]:
    print(f"migrated {table}")
