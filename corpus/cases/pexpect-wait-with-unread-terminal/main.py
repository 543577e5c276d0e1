import sys
import threading
import time

import pexpect


def run_installer():
    child = pexpect.spawn("sh", ["-c", "echo Continue?; read answer; exec seq 1 200000"])
    child.expect("Continue")
    child.sendline("yes")
    return child.wait()


def report_uptime():
    while True:
        time.sleep(30)
        print("up", time.monotonic(), flush=True)


threading.Thread(target=report_uptime, daemon=True).start()
sys.exit(run_installer())
