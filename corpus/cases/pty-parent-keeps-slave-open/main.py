import os
import pty
import subprocess
import threading
import time


def capture_colours(command):
    master, slave = pty.openpty()
    child = subprocess.Popen(command, stdout=slave)
    output = b""
    while chunk := os.read(master, 1024):
        output += chunk
    return child.wait(), output


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
print(capture_colours(["ls", "--color=auto"]))
