import subprocess
import threading
from pathlib import Path


def ask_version(limit):
    tool = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    watchdog = threading.Timer(limit, tool.kill)
    watchdog.daemon = True
    watchdog.start()
    with tool:
        banner = tool.stdout.readline()
    watchdog.cancel()
    return banner or "unknown\n"


Path("version.txt").write_text(ask_version(9))
