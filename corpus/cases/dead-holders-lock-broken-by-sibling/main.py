import multiprocessing
import os
import signal
import time
from pathlib import Path


def post_entries(lock, owner):
    with lock:
        owner.value = os.getpid()
        os.kill(os.getpid(), signal.SIGKILL)


def break_stale_lock(lock, owner):
    while True:
        time.sleep(10)
        if owner.value and not Path(f"/proc/{owner.value}").exists():
            owner.value = 0
            lock.release()


def main():
    context = multiprocessing.get_context("fork")
    lock, owner = context.Lock(), context.RawValue("i", 0)
    context.Process(target=break_stale_lock, args=(lock, owner), daemon=True).start()
    poster = context.Process(target=post_entries, args=(lock, owner))
    poster.start()
    poster.join()
    with lock:
        Path("ledger.txt").write_text("recovered\n")


if __name__ == "__main__":
    main()
