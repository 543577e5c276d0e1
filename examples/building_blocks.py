"""A job that fails with a worker, a prefetcher and a thread still running, and exits all the same."""

import itertools
import queue
import threading

import unhang


def square(link):
    try:
        while True:
            link.send(link.recv() ** 2)
    finally:
        print("worker: stopped")


def squares(link):
    try:
        for number in itertools.count():
            link.send(number)
            yield link.recv()
    finally:
        print("source: closed")


def upload(metrics):
    print(f"uploader: sent {len(list(iter(metrics.get, None)))} metrics")


if __name__ == "__main__":
    context = unhang.get_context()
    link, far_end = context.Pipe()
    context.Process(target=square, args=(far_end,)).start()

    metrics = queue.Queue()
    threading.Thread(target=upload, args=(metrics,)).start()
    unhang.before_exit(metrics.put, None)

    batches = unhang.prefetch(squares(link), 2)
    for batch in batches:
        metrics.put(1 / (batch - 9))
