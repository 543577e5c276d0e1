import os
import subprocess
from pathlib import Path


def submit(script, status_path):
    quiet = subprocess.DEVNULL
    subprocess.run(
        ["sh", "-c", f'({script}; echo "exit $?" > "$0") &', status_path],
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
        check=True,
    )


def run_detached(script):
    readable, writable = os.pipe()
    submit(script, f"/proc/{os.getpid()}/fd/{writable}")
    with open(readable) as status, open(writable, "w"):
        return status.readline()


assert (status := run_detached("sleep 10")) == "exit 0\n"
Path("status.txt").write_text(status)
