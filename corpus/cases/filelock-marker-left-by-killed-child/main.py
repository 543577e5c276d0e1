import multiprocessing
import threading
import time
from pathlib import Path

from filelock import SoftFileLock


def download(name, chunks):
    with SoftFileLock(f"{name}.lock"), open(name, "wb", buffering=0) as out:
        for _ in range(chunks):
            out.write(bytes(512))
            time.sleep(0.1)


def announce(finished):
    finished.wait()
    print("vocabulary ready")


def main():
    attempt = multiprocessing.get_context("fork").Process(target=download, args=("vocab.bin", 600))
    attempt.start()
    finished = threading.Event()
    threading.Thread(target=announce, args=(finished,), daemon=True).start()
    while not Path("vocab.bin").exists():
        time.sleep(0.05)
    attempt.join(0.3)
    if attempt.is_alive():
        attempt.kill()
        attempt.join()
        download("vocab.bin", 3)
    finished.set()


if __name__ == "__main__":
    main()
