import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from tenacity import retry, retry_if_result, wait_fixed


@retry(retry=retry_if_result(bool), wait=wait_fixed(0.25))
def still_up(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def stop_service(pidfile):
    pid = int(pidfile.read_text())
    os.kill(pid, signal.SIGTERM)
    still_up(pid)
    pidfile.unlink()


def rotate_logs():
    while True:
        time.sleep(3600)
        Path("service.log").write_text("")


threading.Thread(target=rotate_logs, daemon=True).start()
service = subprocess.Popen(["sleep", "900"])
Path("service.pid").write_text(str(service.pid))
time.sleep(0.2)
stop_service(Path("service.pid"))
print("stopped")
