import threading
import time
from pathlib import Path

import dask
from dask.utils import SerializableLock


def read_chunk(n):
    with SerializableLock("store"):
        return n * n


def write_summary(total):
    with SerializableLock("store"):
        Path("summary.txt").write_text(str(total.compute(scheduler="threads", num_workers=2)))


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
write_summary(dask.delayed(sum)([dask.delayed(read_chunk)(n) for n in range(4)]))
