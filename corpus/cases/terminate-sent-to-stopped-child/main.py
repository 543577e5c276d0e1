import atexit
import signal
import subprocess
import threading
import time
from pathlib import Path


def close_session(helper):
    helper.terminate()
    helper.wait()
    Path("session.txt").write_text("closed\n")


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
helper = subprocess.Popen(["sleep", "86400"])
atexit.register(close_session, helper)
time.sleep(0.2)
helper.send_signal(signal.SIGSTOP)
time.sleep(0.2)
print("measured")
