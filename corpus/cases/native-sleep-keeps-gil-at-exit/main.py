import atexit
import ctypes
import threading
import time
from pathlib import Path


def park_device():
    ctypes.PyDLL(None).sleep(7)
    Path("device.txt").write_text("parked\n")


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
atexit.register(park_device)
