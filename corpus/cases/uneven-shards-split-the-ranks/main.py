import multiprocessing
import os
import threading
import time
from pathlib import Path

WORLD_SIZE = 3


class Group:
    def __init__(self, context):
        self.values = context.RawArray("d", WORLD_SIZE)
        self.reducing = context.Barrier(WORLD_SIZE)
        self.meeting = context.Barrier(WORLD_SIZE)

    def all_reduce(self, rank, value):
        self.values[rank] = value
        self.reducing.wait()
        total = sum(self.values)
        self.reducing.wait()
        return total

    def barrier(self):
        self.meeting.wait()


def train(group, rank, batches):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(WORLD_SIZE))
    weight = 0.0
    for batch in batches[rank::WORLD_SIZE]:
        weight -= 0.1 * group.all_reduce(rank, weight - batch)
    group.barrier()
    Path(f"weight-{rank}.txt").write_text(str(weight))


def report_load():
    while True:
        Path("load").write_text(str(os.getloadavg()[0]))
        time.sleep(2)


if __name__ == "__main__":
    context = multiprocessing.get_context("fork")
    group = Group(context)
    ranks = [context.Process(target=train, args=(group, rank, range(10))) for rank in range(WORLD_SIZE)]
    for process in ranks:
        process.start()
    threading.Thread(target=report_load, daemon=True).start()
    for process in ranks:
        process.join()
