import ctypes
import multiprocessing
import os
import signal
import struct
import sys
import time
from pathlib import Path

SIGEV_SIGNAL = 0
librt = ctypes.CDLL("librt.so.1")


def cool_down(seconds):
    timer = ctypes.c_void_p()
    event = struct.pack("Pii", 0, signal.SIGCONT, SIGEV_SIGNAL).ljust(64, b"\0")
    assert librt.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    assert librt.timer_settime(timer, 0, struct.pack("4l", 0, 0, seconds, 0), None) == 0
    os.kill(os.getpid(), signal.SIGSTOP)
    librt.timer_delete(timer)


def measure():
    start = time.perf_counter()
    sum(range(100_000))
    return time.perf_counter() - start


def benchmark():
    warm = measure()
    cool_down(10)
    Path("timings.txt").write_text(f"{warm} {measure()}\n")


runner = multiprocessing.get_context("fork").Process(target=benchmark)
runner.start()
runner.join()
sys.exit(runner.exitcode)
