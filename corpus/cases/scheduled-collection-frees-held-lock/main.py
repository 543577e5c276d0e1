import gc
import threading
import time
from pathlib import Path


class Table:
    def __init__(self, rows):
        self.lock = threading.Lock()
        self.rows = rows

    def append(self, row):
        with self.lock:
            self.rows.append(row)


class Cursor:
    def __init__(self, table):
        self.table = table
        self.rows = self.scan()

    def scan(self):
        with self.table.lock:
            yield from self.table.rows


def collect_on_schedule(seconds):
    while True:
        time.sleep(seconds)
        gc.collect()


gc.disable()
threading.Thread(target=collect_on_schedule, args=(10,), daemon=True).start()
table = Table([3, 5, 8])
first = next(Cursor(table).rows)
table.append(first + 10)
Path("table.txt").write_text(repr(table.rows))
