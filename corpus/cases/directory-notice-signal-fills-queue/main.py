import fcntl
import os
import queue
import signal
import subprocess
from pathlib import Path


def watch(folder):
    arrivals = queue.SimpleQueue()
    signal.signal(signal.SIGIO, lambda *_: arrivals.put(os.listdir(folder)))
    fcntl.fcntl(os.open(folder, os.O_RDONLY), fcntl.F_NOTIFY, fcntl.DN_CREATE)
    return arrivals


def order_export(folder):
    quiet = subprocess.DEVNULL
    script = f"(sleep 10; touch {folder}/export.csv) &"
    subprocess.run(script, shell=True, check=True, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


Path("inbox").mkdir()
arrivals = watch("inbox")
order_export("inbox")
Path("seen.txt").write_text(" ".join(arrivals.get()))
