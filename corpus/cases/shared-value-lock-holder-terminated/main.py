import atexit
import multiprocessing
import signal
import time
from pathlib import Path


def count_visits(lock, visits):
    while True:
        with lock:
            visits.value += 1
            time.sleep(0.5)


def reload_on_request():
    signal.signal(signal.SIGHUP, lambda *_: Path("reloaded").touch())
    while True:
        signal.pause()


def print_total(lock, visits):
    with lock:
        print("visits:", visits.value)


def main():
    context = multiprocessing.get_context("fork")
    context.Process(target=reload_on_request, daemon=True).start()
    lock, visits = context.Lock(), context.RawValue("i", 0)
    counter = context.Process(target=count_visits, args=(lock, visits))
    counter.start()
    atexit.register(Path("session.closed").touch)
    atexit.register(print_total, lock, visits)
    while visits.value < 2:
        time.sleep(0.03)
    counter.terminate()
    counter.join()


if __name__ == "__main__":
    main()
