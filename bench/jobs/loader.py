"""loader.py WORKERS EPOCHS BATCHES STEP_SECONDS: trains as with a DataLoader, whose workers are forked each epoch."""

import multiprocessing
import sys
import time


def load(indices, batches):
    for index in iter(indices.get, None):
        batches.put(bytes(sum(each * index for each in range(20_000)) % 256) + bytes(1 << 16))


def epoch(worker_count, batch_count, step_seconds):
    context = multiprocessing.get_context("fork")
    indices, batches = [context.Queue() for _ in range(worker_count)], context.Queue()
    workers = [context.Process(target=load, args=(own, batches), daemon=True) for own in indices]
    for worker in workers:
        worker.start()
    ahead = 2 * worker_count
    for index in range(batch_count + ahead):
        if index < batch_count:
            indices[index % worker_count].put(index)
        if index >= ahead:
            sum(batches.get(timeout=60))
            time.sleep(step_seconds)  # as when waiting for a GPU
    for own, worker in zip(indices, workers, strict=True):
        own.put(None)
        worker.join()


for _ in range(int(sys.argv[2])):
    epoch(int(sys.argv[1]), int(sys.argv[3]), float(sys.argv[4]))
