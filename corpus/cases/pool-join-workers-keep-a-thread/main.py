import multiprocessing
import os
import queue
import threading
from pathlib import Path

spans = queue.Queue()


def export_spans():
    for span in iter(spans.get, None):
        with open(f"spans-{os.getpid()}.txt", "a") as out:
            out.write(span + "\n")


def start_tracing():
    threading.Thread(target=export_spans).start()


def measure(word):
    spans.put(f"measure {word}")
    return len(word)


if __name__ == "__main__":
    pool = multiprocessing.get_context("fork").Pool(2, initializer=start_tracing)
    lengths = pool.map(measure, ["birch", "oak", "willow", "elm"])
    pool.close()
    pool.join()
    Path("lengths.txt").write_text(repr(lengths))
