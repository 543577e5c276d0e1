import fcntl
import signal
from pathlib import Path


def give_up(number, frame):
    raise TimeoutError


def try_lock(path, patience):
    handle = open(path, "w")
    signal.setitimer(signal.ITIMER_REAL, patience)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
    except TimeoutError:
        handle.close()
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return handle


signal.signal(signal.SIGALRM, give_up)
first = try_lock("spool.lock", 8)
second = try_lock("spool.lock", 8)
Path("selftest.txt").write_text("exclusive\n" if first and not second else "shared\n")
