import ctypes
import os
import threading
import time
from pathlib import Path


def sample_load():
    samples = []
    try:
        while True:
            samples.append(os.getloadavg()[0])
            time.sleep(0.5)
    finally:
        Path("samples.txt").write_text(repr(samples))


def expire(ident, seconds):
    time.sleep(seconds)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(SystemExit))


def run_for(seconds, target):
    thread = threading.Thread(target=target)
    thread.start()
    threading.Thread(target=expire, args=(thread.ident, seconds), daemon=True).start()


run_for(10, sample_load)
print("sampling")
