import threading
import time


class Table:
    def __init__(self):
        self.lock = threading.Lock()
        self.rows = [3, 8, 5]

    def scan(self):
        with self.lock:
            yield from self.rows

    def add_row(self, row):
        with self.lock:
            self.rows.append(row)


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
table = Table()
cursor = table.scan()
table.add_row(next(cursor) + 1)
