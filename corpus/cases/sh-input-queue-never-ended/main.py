import queue
import threading
import time

import sh


def sort_names(names):
    lines = queue.Queue()
    command = sh.sort(_in=lines, _bg=True)
    for name in names:
        lines.put(name + "\n")
    return command.wait()


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
print(sort_names(["oak", "ash", "elm"]))
