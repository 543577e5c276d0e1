import threading
import time
from concurrent.futures import ThreadPoolExecutor

RESERVED = range(2**62)


def is_reserved(identifier):
    return identifier in RESERVED


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
with ThreadPoolExecutor(1) as pool:
    print(pool.submit(is_reserved, float("-1")).result(timeout=5))
