import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path


def probe(mirror):
    time.sleep(0.2)
    if mirror == 1:
        raise PermissionError("token expired")
    return mirror


def check_mirrors(mirrors):
    good = []
    with ThreadPoolExecutor(2) as executor:
        for future in as_completed([executor.submit(probe, mirror) for mirror in mirrors]):
            if future.cancelled():
                continue
            if future.exception():
                executor.shutdown(wait=False, cancel_futures=True)
            else:
                good.append(future.result())
    return good


def write_status():
    while True:
        Path("status").write_text("checking")
        time.sleep(1)


threading.Thread(target=write_status, daemon=True).start()
print(check_mirrors(range(40)))
