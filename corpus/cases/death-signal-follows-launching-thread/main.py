import atexit
import ctypes
import queue
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

PR_SET_PDEATHSIG = 1


def hold_lease():
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    while True:
        signal.pause()


def lease_for(seconds, holders):
    holders.put(subprocess.Popen([sys.executable, __file__, "hold"]))
    time.sleep(seconds)


def await_release(holder):
    if holder.wait() == -signal.SIGTERM:
        Path("lease.txt").write_text("released\n")


if sys.argv[1:] == ["hold"]:
    hold_lease()
else:
    holders = queue.SimpleQueue()
    threading.Thread(target=lease_for, args=(10, holders), daemon=True).start()
    atexit.register(await_release, holders.get())
