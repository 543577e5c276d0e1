import ctypes
import os
import subprocess
import sys
from pathlib import Path

libc = ctypes.CDLL(None)
libc.sem_open.restype = ctypes.c_void_p


def open_gate(name):
    libc.sem_post(ctypes.c_void_p(libc.sem_open(name.encode(), 0)))


def schedule_opening(name, seconds):
    quiet = subprocess.DEVNULL
    command = ["sh", "-c", f'(sleep {seconds}; exec "$@") &', "sh", sys.executable, __file__, name]
    subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True, check=True)


def wait_at_gate():
    name = f"/gate-{os.getpid()}"
    gate = ctypes.c_void_p(libc.sem_open(name.encode(), os.O_CREAT, 0o600, 0))
    try:
        schedule_opening(name, 10)
        while libc.sem_wait(gate):
            pass
    finally:
        libc.sem_unlink(name.encode())
    Path("released.txt").write_text("go\n")


if sys.argv[1:]:
    open_gate(sys.argv[1])
else:
    wait_at_gate()
