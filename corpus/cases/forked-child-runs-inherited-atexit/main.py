import atexit
import os
import queue
import sys
import threading
from pathlib import Path

events = queue.Queue()


def send_events():
    while True:
        event = events.get()
        with open("events.log", "a") as log:
            print(event, file=log)
        events.task_done()


@atexit.register
def flush_events():
    events.put(f"process {os.getpid()} ended")
    events.join()


def run_isolated(step):
    if (pid := os.fork()) == 0:
        step()
        sys.exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def build_index():
    Path("index.txt").write_text("alpha 1\nbeta 2\n")


threading.Thread(target=send_events, daemon=True).start()
events.put("build started")
events.join()
print("status", run_isolated(build_index))
