import hashlib
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def convert_page(number):
    time.sleep(0.05)
    return hashlib.sha256(bytes(number)).hexdigest()[:8]


def renew_claim():
    while True:
        Path("claim").write_text(str(time.time()))
        time.sleep(2)


def convert_book(pages):
    with ProcessPoolExecutor(1, max_tasks_per_child=3) as executor:
        return list(executor.map(convert_page, range(pages)))


if __name__ == "__main__":
    threading.Thread(target=renew_claim, daemon=True).start()
    print(convert_book(12))
