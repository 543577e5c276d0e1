import threading
import time
from pathlib import Path

schema, rows = threading.Lock(), threading.Lock()


def add_column():
    with schema:
        time.sleep(0.3)
        with rows:
            Path("altered").touch()


def vacuum():
    while True:
        with rows:
            time.sleep(0.3)
            if schema.acquire(timeout=7):
                Path("vacuumed").touch()
                schema.release()
                return
        time.sleep(0.2)


cleaner = threading.Thread(target=vacuum)
cleaner.start()
add_column()
cleaner.join()
