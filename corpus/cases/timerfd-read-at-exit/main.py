import os
import threading
import time
from pathlib import Path


def return_lease():
    timer = os.timerfd_create(time.CLOCK_MONOTONIC)
    os.timerfd_settime(timer, initial=8)
    os.read(timer, 8)
    Path("lease.txt").write_text("returned\n")


threading.Thread(target=return_lease).start()
