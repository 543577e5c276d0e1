import subprocess
import sys
import threading
from pathlib import Path


def page_on_call():
    Path("page.txt").write_text("the release is late\n")


reminder = threading.Timer(7200, page_on_call)
reminder.daemon = True
reminder.start()
subprocess.run(["sh", "release.sh", sys.executable], check=True)
reminder.cancel()
