import os
import subprocess
import threading
import time

journal = threading.Lock()


def compact_journal():
    with journal:
        time.sleep(0.6)


def record_launch():
    with journal:
        os.nice(5)


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
threading.Thread(target=compact_journal).start()
time.sleep(0.1)
subprocess.run(["true"], preexec_fn=record_launch, check=True)
