import multiprocessing
import threading
import time
from pathlib import Path


def train_rank(rank, stepped, saved):
    for step in range(4):
        if rank == 0 and step == 2:
            Path("model.txt").write_text(str(step))
            saved.wait()
        stepped.wait()


barriers = multiprocessing.Barrier(3), multiprocessing.Barrier(3)
ranks = [multiprocessing.Process(target=train_rank, args=(n, *barriers)) for n in range(3)]
for rank in ranks:
    rank.start()


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
for rank in ranks:
    rank.join()
