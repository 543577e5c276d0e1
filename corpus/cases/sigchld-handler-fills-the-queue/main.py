import os
import queue
import signal
from pathlib import Path

finished = queue.SimpleQueue()


def reap(number, frame):
    pid, status = os.waitpid(-1, os.WNOHANG)
    if pid:
        finished.put(os.waitstatus_to_exitcode(status))


signal.signal(signal.SIGCHLD, reap)
os.posix_spawnp("sh", ["sh", "-c", "sleep 9; exit 6"], os.environ)
Path("status.txt").write_text(f"{finished.get()}\n")
